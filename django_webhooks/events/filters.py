"""A subscription's filter: what is valid, and what it would have matched. `matching` applies it."""

import json
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_webhooks import registry
from django_webhooks.encoding import InvalidEventData, encode
from django_webhooks.events import matching, paths, versions
from django_webhooks.events.matching import split
from django_webhooks.events.versions import Pins
from django_webhooks.models import Event, Subscription
from django_webhooks.registry import Declaration

__all__ = ["LOOKUPS", "clean", "join", "preview", "split"]

MAX_CONDITIONS = 20
MAX_CHOICES = 100
MAX_LENGTH = 200

LOOKUPS = {
    "exact": gettext_lazy("is"),
    "in": gettext_lazy("is one of"),
    "gt": gettext_lazy("is greater than"),
    "gte": gettext_lazy("is at least"),
    "lt": gettext_lazy("is less than"),
    "lte": gettext_lazy("is at most"),
    "startswith": gettext_lazy("starts with"),
    "contains": gettext_lazy("contains"),
    "isnull": gettext_lazy("is null"),
}
# Django has these too. They are refused by name, or they would pass for a member of the data.
_UNSUPPORTED = {
    *("regex", "iregex", "iexact", "icontains", "istartswith", "endswith", "iendswith", "ne")
}


def join(path: str, negated: bool, lookup: str) -> str:
    """The key that `split` takes apart."""
    key = f"{path}__{matching.NOT}" if negated else path
    return (
        key if lookup == "exact" and split(key) == (path, negated, lookup) else f"{key}__{lookup}"
    )


def clean(
    filter_: object, types: Iterable[Declaration], pins: Pins | None = None
) -> dict[str, Any] | None:
    """The filter as it is stored, or None for one that has no conditions.

    With `pins`, its paths must be in the versions that those name; without, in any version.
    """
    if filter_ is None or filter_ == "":
        return None
    if not isinstance(filter_, Mapping) or not all(isinstance(key, str) for key in filter_):
        raise _invalid(_('A filter is an object of conditions, such as {"total__gte": 100}.'))
    if len(filter_) > MAX_CONDITIONS:
        raise _invalid(_("A filter can have at most %d conditions.") % MAX_CONDITIONS)
    types = list(types)
    kinds, cleaned, errors = paths.of(types, pins), {}, []
    for given, value in filter_.items():
        path, negated, lookup = split(given.strip())
        key = join(path, negated, lookup)
        try:
            _check_path(path, types, pins, kinds)
            if key in cleaned:
                raise _invalid(_("This condition is given twice."))
            cleaned[key] = _value(value, lookup, kinds.get(path, "any"))
        except ValidationError as error:
            name = given[:MAX_LENGTH] if given.isprintable() else ascii(given[:MAX_LENGTH])
            errors.append(_invalid(f"{name}: {error.message}"))
    if errors:
        raise ValidationError(errors)
    return cleaned or None


def preview(
    subscription: Subscription, filter_: Mapping[str, Any] | None, limit: int = 20
) -> list[tuple[Event, bool]]:
    """The tenant's latest events of the chosen types, and whether each passes a clean filter."""
    chosen = [
        type_.name
        for type_ in registry.carried_by(subscription.profile)
        if registry.matches(type_.name, subscription.events)
    ]
    recent = Event.objects.filter(tenant=subscription.tenant_id, type__in=chosen).order_by("-pk")
    passes, found = matching.compiled(json.dumps(filter_)), []
    for event in recent[:limit]:
        version = versions.taken(registry.declarations[event.type], subscription.pinned_versions)
        found.append((event, passes(matching.parse(event.payload_for(version)))))
    return found


def _check_path(
    path: str, types: Sequence[Declaration], pins: Pins | None, kinds: Mapping[str, str]
) -> None:
    steps = path.split("__")
    if not all(steps) or len(steps) > paths.MAX_DEPTH or not _is_short_text(path):
        raise _invalid(_("A path is 1 to %d field names, joined by __.") % paths.MAX_DEPTH)
    if path in kinds:
        return
    if len(steps) > 1 and steps[-1] in _UNSUPPORTED:
        raise _invalid(_("Use one of these lookups: %s.") % ", ".join(LOOKUPS))
    if types and not paths.may_exist(path, types, pins):
        message = _("None of the chosen event types has this field.")
        by_spelling = {known.lower(): known for known in kinds}
        if close := get_close_matches(path.lower().replace(".", "__"), by_spelling, n=1):
            message += " " + _("Did you mean %s?") % by_spelling[close[0]]
        raise _invalid(message)


def _value(value: Any, lookup: str, kind: str) -> Any:
    if lookup == "isnull":
        return _boolean(value)
    if kind == "object":
        raise _invalid(_("This is a group of fields. Choose one of them."))
    if lookup == "in":
        if not isinstance(value, list | tuple | set) or not 0 < len(value) <= MAX_CHOICES:
            raise _invalid(_("Give a list of 1 to %d values.") % MAX_CHOICES)
        return [_value(item, "exact", kind) for item in value]
    value = _scalar(value)
    if lookup == "exact" and (value is None or kind == "boolean"):
        return None if value is None else _boolean(value)
    if lookup != "exact" and (value is None or value == "" or isinstance(value, bool)):
        raise _invalid(_("Give a number or some text."))
    if lookup in ("startswith", "contains"):
        return str(value) if lookup == "startswith" else value
    if kind in ("number", "boolean") and matching.comparable(value)[0] != kind:
        number = _("Give a number, such as 19.90.")
        raise _invalid(number if kind == "number" else _("Give true or false."))
    return value


def _scalar(value: Any) -> Any:
    """As JSON holds it, so that a decimal or a date is what it would be in a payload."""
    try:
        if not isinstance(value, list | tuple | Mapping):
            plain = json.loads(encode({"value": value}))["value"]
            plain = plain.strip() if isinstance(plain, str) else plain
            if _is_short_text(str(plain)):
                return plain
    except InvalidEventData:
        pass
    message = _("A value is true, false, null, a number, or one line of up to %d characters.")
    raise _invalid(message % MAX_LENGTH)


def _boolean(value: Any) -> bool:
    text = str(value).strip().lower() if isinstance(value, bool | str) else ""
    if text not in ("true", "false"):
        raise _invalid(_("Give true or false."))
    return text == "true"


def _is_short_text(text: str) -> bool:
    return len(text) <= MAX_LENGTH and " ".join(text.split()).isprintable() and "\n" not in text


def _invalid(message: str) -> ValidationError:
    return ValidationError(message, code="invalid_filter")
