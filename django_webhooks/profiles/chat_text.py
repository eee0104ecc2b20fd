"""An event as a few lines of plain text, for each chat profile to put in its own format."""

import json
import logging
import re
from collections.abc import Callable, Iterator
from decimal import Decimal
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from django.utils.text import camel_case_to_spaces, capfirst
from django.utils.translation import gettext as _

from django_webhooks.profiles.base import Message

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

# A format string, or a function of the message and its decoded data.
Template: TypeAlias = "StrOrPromise | Callable[[Message, dict[str, Any]], str]"

MAX_LINES, MAX_NAME, MAX_TITLE, MAX_VALUE = 20, 60, 100, 500

_URL = re.compile(r"(https?://[A-Za-z0-9._~:/?#%&=+,;-]*[A-Za-z0-9/=_-])")
# Control characters, and those that reverse the direction of what follows.
_BLANKS = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]+")

logger = logging.getLogger("django_webhooks")


class Span(NamedTuple):
    text: str
    is_bold: bool = False
    is_link: bool = False  # A link shows its own address, so it cannot pose as another.


Line = list[Span]
CUT: Line = [Span("…")]


def lines_of(message: Message, template: "Template | None") -> list[Line]:
    """The first line is the title."""
    data = json.loads(message.data, parse_float=Decimal)
    # The mark goes into the title: a long message or a host's own could leave it out.
    is_test = data.get("test") is True and data.pop("test")
    if text := _fill(template, message, data):
        title, *rest = (line for line in text.splitlines() if _shorten(line, 1))
        rows = iter([("", line) for line in rest])
    else:
        title, rows = str(message.label) or message.type, _rows(data, "")
    if is_test:
        title = _("Test: %s") % title
    lines = [_line(name, value) for name, value in islice(rows, MAX_LINES)]
    more = [CUT] if next(rows, None) else []
    return [[Span(_shorten(title, MAX_TITLE), is_bold=True)], *lines, *more]


def _fill(template: "Template | None", message: Message, data: dict[str, Any]) -> str:
    if template is None:
        return ""
    try:
        text = template(message, data) if callable(template) else str(template).format_map(data)
    except Exception as error:
        # The default message still tells the channel. The error's text could quote the data.
        logger.error("The chat message for %s raised %s.", message.type, type(error).__name__)
        return ""
    return str(text) if _shorten(str(text), 1) else ""


def _rows(value: Any, name: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, member in value.items():
            words = camel_case_to_spaces(key[:MAX_NAME]).replace("_", " ")
            yield from _rows(member, f"{name} {words}")
    elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
        for number, item in enumerate(value, 1):
            yield from _rows(item, f"{name} {number}")
    elif text := _spell(value):
        yield name, text


def _spell(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_spell, value))
    if isinstance(value, bool):
        return _("Yes") if value else _("No")
    return "" if value is None else str(value)


def _line(name: str, value: str) -> Line:
    name = capfirst(_shorten(name, MAX_NAME))
    pieces = _URL.split((" " if name else "") + _shorten(value, MAX_VALUE))
    spans = [Span(piece, is_link=bool(index % 2)) for index, piece in enumerate(pieces) if piece]
    return [Span(f"{name}:", is_bold=True), *spans] if name else spans or CUT


def _shorten(text: str, limit: int) -> str:
    text = _BLANKS.sub(" ", text).strip()
    return text if len(text) <= limit else text[: limit - 1] + "…"
