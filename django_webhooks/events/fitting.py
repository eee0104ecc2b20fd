"""Whether a condition's value can match a field of a declared shape, and if not, what would."""

import re
from datetime import time
from decimal import Decimal
from typing import Any
from uuid import UUID

from django.utils.translation import gettext as _

from django_webhooks.events.matching import comparable
from django_webhooks.events.shapes import Shape

MAX_CHOICES_NAMED = 20

# All that the text of a value of each kind can have in it.
_PARTS = {
    "number": re.compile(r"[0-9.-]+"),
    "time": re.compile(r"[0-9T:.+Z-]+"),
    "date": re.compile(r"[0-9-]+"),
    "clock": re.compile(r"[0-9:.]+"),
    "uuid": re.compile(r"[0-9a-f-]+"),
}


class Misfit(Exception):
    """Its message says what would work."""


def fit(value: Any, lookup: str, shape: Shape) -> Any:
    """The value as the field would spell it. Raises `Misfit` if it can never match."""
    if value is None or lookup == "isnull":
        if value is not False and not (shape.may_be_null or (shape.is_list and value is None)):
            raise Misfit(_("This field is never null. Compare it with a value."))
        return value
    if shape.kind == "any" or (value == "" and "" in shape.choices):
        return value
    if shape.kind == "object":
        raise Misfit(_("This is a group of fields. Choose one of them."))
    if lookup == "contains" and shape.is_list:
        lookup = "exact"
    if shape.kind == "boolean":
        if lookup != "exact":
            raise Misfit(_("This field is true or false. Use “is” or “is not”."))
        return boolean(value)
    if lookup in ("startswith", "contains"):
        _check_part(str(value), lookup, shape)
        return value
    value = _whole(value, shape)
    if lookup == "exact":
        _check_possible(value, shape)
    return value


def boolean(value: Any) -> bool:
    text = str(value).strip().lower() if isinstance(value, bool | str) else ""
    if text not in ("true", "false"):
        raise Misfit(_("Give true or false."))
    return text == "true"


def _check_part(part: str, lookup: str, shape: Shape) -> None:
    if shape.kind in _PARTS and not _PARTS[shape.kind].fullmatch(part):
        raise _expected(shape)
    has_part = str.startswith if lookup == "startswith" else str.__contains__
    if shape.choices and not any(has_part(str(choice), part) for choice in shape.choices):
        raise _expected(shape)


def _whole(value: Any, shape: Shape) -> Any:
    if isinstance(value, bool):
        raise _expected(shape)
    try:
        if shape.kind == "uuid":
            return str(UUID(str(value)))
        if shape.kind == "clock":
            return time.fromisoformat(str(value)).isoformat()
    except ValueError:
        raise _expected(shape) from None
    needed = "time" if shape.kind == "date" else shape.kind
    if needed != "text" and comparable(value)[0] != needed:
        raise _expected(shape)
    return value


def _check_possible(value: Any, shape: Shape) -> None:
    own = comparable(value)[1]
    if shape.kind == "text":
        if shape.choices and str(value) not in shape.choices:
            raise _expected(shape)
    elif shape.choices and own not in shape.choices:
        raise _expected(shape)
    if shape.kind == "date" and own.time() != time.min:
        raise _expected(shape)
    if shape.decimal_places is not None:
        fraction = format(Decimal(str(own)), "f").partition(".")[2].rstrip("0")
        if len(fraction) > shape.decimal_places:
            if not shape.decimal_places:
                raise _expected(shape)
            raise Misfit(_("Give at most %d digits after the point.") % shape.decimal_places)


def _expected(shape: Shape) -> Misfit:
    if shape.choices:
        named = [str(choice) for choice in shape.choices if choice != ""]
        if len(named) > MAX_CHOICES_NAMED:
            named[MAX_CHOICES_NAMED:] = ["…"]
        return Misfit(_("This field is always one of: %s.") % ", ".join(named))
    if shape.decimal_places == 0:
        return Misfit(_("Give a whole number, such as 20."))
    messages = {
        "number": _("Give a number, such as 19.90."),
        "time": _("Give a date or a time, such as 2027-01-31 or 2027-01-31T18:30."),
        "date": _("Give a date, such as 2027-01-31."),
        "clock": _("Give a time of day, such as 18:30."),
        "uuid": _("Give a UUID, in lower case."),
        "text": _("Give a number or some text."),
    }
    return Misfit(messages[shape.kind])
