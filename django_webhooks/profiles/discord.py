"""A Discord channel's webhook."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from django.utils.translation import gettext_lazy as _

from django_webhooks.profiles.chat import Chat
from django_webhooks.profiles.chat_text import Line, Span

MAX_CHARACTERS = 2000
SUPPRESS_EMBEDS = 1 << 2

_MARKUP = re.compile(r"[\\*_~`|<>\[\]#@:]|^[-+]")
_NUMBERED_ITEM = re.compile(r"^([0-9]+)\.")


@dataclass(frozen=True, kw_only=True)
class Discord(Chat):
    label = "Discord"
    description = _("Messages in a channel. Paste the URL of the channel's webhook.")
    # A wrong token, and a deleted webhook. Discord blocks an address that keeps calling those.
    disabling_statuses = (401, 404)

    def complete_url(self, url: str) -> str:
        # Without wait=true, Discord answers 204 even for a message that it did not save.
        parts = urlsplit(url)
        kept = [pair for pair in parts.query.split("&") if pair and not pair.startswith("wait=")]
        return parts._replace(query="&".join([*kept, "wait=true"])).geturl()

    def payload(self, lines: Sequence[Line]) -> dict[str, Any]:
        no_mentions: dict[str, list[str]] = {"parse": []}
        content = _content(lines)
        return {"content": content, "allowed_mentions": no_mentions, "flags": SUPPRESS_EMBEDS}

    def fits(self, lines: Sequence[Line]) -> bool:
        return len(_content(lines).encode("utf-16-le")) // 2 <= MAX_CHARACTERS


def _content(lines: Sequence[Line]) -> str:
    return "\n".join("".join(map(_markdown, line)) for line in lines)


def _markdown(span: Span) -> str:
    if span.is_link:
        return f"<{span.text}>"
    text = _NUMBERED_ITEM.sub(r"\1\\.", _MARKUP.sub(r"\\\g<0>", span.text))
    return f"**{text}**" if span.is_bold else text
