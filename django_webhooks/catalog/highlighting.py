"""Syntax colouring for JSON and the three verifiers."""

import re

from django.utils.html import escape
from django.utils.safestring import SafeString

_TOKENS = re.compile(
    r"""(?P<key>"(?:[^"\\\n]|\\.)*+"(?=:\ ))
    |(?P<string>"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')
    |(?P<word>\b(?:and|const|def|export|for|foreach|from|function|if|import|in|not|or|return)\b)
    |(?P<value>\b(?:\d+(?:\.\d+)?|[Tt]rue|[Ff]alse|null|None)\b)
    |\w+|\S""",
    re.VERBOSE,
)


def highlight(source: str) -> SafeString:
    """HTML whose text is exactly `source`."""

    def mark(token: re.Match[str]) -> str:
        text = escape(token[0])
        return f'<span class="{token.lastgroup}">{text}</span>' if token.lastgroup else text

    return SafeString(_TOKENS.sub(mark, source))
