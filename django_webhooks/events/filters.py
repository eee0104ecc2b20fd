"""A subscription's filter: what is valid, and what it would have matched. `matching` applies it."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from itertools import product
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from django_webhooks import registry
from django_webhooks.encoding import InvalidEventData, encode
from django_webhooks.events import fitting, matching, paths, shapes, versions, wording
from django_webhooks.events.fitting import Misfit
from django_webhooks.events.shapes import Shape
from django_webhooks.events.taking import Payloads
from django_webhooks.events.versions import Pins
from django_webhooks.models import Event, Subscription
from django_webhooks.models.conditions import (
    LOOKUPS,
    REPEATABLE,
    Condition,
    conditions_of,
    filter_of,
)
from django_webhooks.registry import Declaration

MAX_CONDITIONS = 20
MAX_CHOICES = 100
MAX_LENGTH = 200

# Django has these too. They are refused by name, or they would pass for a member of the data.
_UNSUPPORTED = {
    *("regex", "iregex", "iexact", "icontains", "istartswith", "endswith", "iendswith", "ne")
}


def clean(
    filter_: object,
    types: Iterable[Declaration],
    pins: Pins | None = None,
    saved: Mapping[str, Any] | None = None,
) -> dict[str, Any] | None:
    """The filter as it is saved, or None for one that has no conditions.

    With `pins`, it must fit the versions that those name; without, any version.
    A condition of the `saved` filter may stay as it is for as long as it can match.
    """
    if filter_ is None or filter_ == "":
        return None
    if not isinstance(filter_, Mapping) or not all(isinstance(key, str) for key in filter_):
        raise _invalid(_('A filter is an object of conditions, such as {"total__gte": 100}.'))
    given = conditions_of(filter_)
    if len(given) > MAX_CONDITIONS:
        raise _invalid(_("A filter can have at most %d conditions.") % MAX_CONDITIONS)
    types = list(types)
    kept = conditions_of(saved)
    cleaned = []
    errors = []
    for condition in given:
        try:
            cleaned.append(_clean(condition, types, pins, kept))
        except Misfit as misfit:
            errors.append(refusal(condition, str(misfit)))
    if errors:
        raise ValidationError(errors)
    return combine(cleaned) or None


def combine(conditions: Iterable[Condition]) -> dict[str, Any]:
    """The filter in which all of these hold."""
    combined: list[Condition] = []
    for condition in conditions:
        if condition in combined:
            continue
        same_key = [each for each in combined if each.key == condition.key]
        if not same_key or (condition.negated, condition.lookup) in REPEATABLE:
            combined.append(condition)
        elif condition.lookup not in ("exact", "in"):
            raise refusal(condition, _("This field has this comparison twice. Keep one."))
        elif not condition.negated:
            advice = _("All conditions must hold. For either value, use one “is one of”.")
            raise refusal(condition, advice)
        else:
            keys = (condition.key, condition._replace(lookup="in").key)
            excluded = [each for each in combined if each.key in keys]
            values = [value for each in (*excluded, condition) for value in each.values]
            combined = [each for each in combined if each.key not in keys]
            combined.append(condition._replace(lookup="in", value=values))
    return filter_of(combined)


def refusal(condition: Condition, advice: str) -> ValidationError:
    name = wording.describe(condition)[:MAX_LENGTH]
    return _invalid(f"{name if name.isprintable() else ascii(name)}: {advice}")


def warnings(subscription: Subscription) -> list[str]:
    """What its filter keeps out that its owner may not expect."""
    if not subscription.filter:
        return []
    types = subscription.chosen_types
    pins = subscription.pinned_versions or {}
    found = []
    for condition in conditions_of(subscription.filter):
        words = {"condition": wording.describe(condition)}
        if lost := [type_ for type_ in types if not _can_hold(condition, type_, pins)]:
            words["types"] = ", ".join(str(type_.label or type_.name) for type_ in lost)
            message = _("These events are never sent, as none can meet “%(condition)s”: %(types)s.")
            found.append(message % words)
        elif condition.value == "" and not condition.negated:
            found.append(_("Only events whose %s is empty are sent.") % condition.path)
        elif isinstance(condition.value, str) and "," in condition.value and not condition.negated:
            found.append(_("“%(condition)s” looks for one text, comma included.") % words)
    return found


def preview(
    subscription: Subscription, filter_: Mapping[str, Any] | None, limit: int = 20
) -> list[tuple[Event, bool]]:
    """The tenant's latest events of the chosen types, and whether each passes a clean filter.

    One that lacks the subscription's payload version is left out: its data has another shape.
    """
    chosen = [
        type_.name
        for type_ in registry.carried_by(subscription.profile)
        if registry.matches(type_.name, subscription.events)
    ]
    recent = Event.objects.filter(tenant=subscription.tenant_id, type__in=chosen).order_by("-pk")
    found = []
    for event in recent[:limit]:
        type_ = registry.declarations[event.type]
        version = versions.taken(type_, subscription.pinned_versions)
        payloads = Payloads(event, event.other_versions)
        if not payloads.has(type_, version):
            continue
        data = payloads.data(version)
        found.append((event, not matching.failing(filter_, data, type_, version)))
    return found


def _clean(
    condition: Condition,
    types: Sequence[Declaration],
    pins: Pins | None,
    kept: Collection[Condition],
) -> Condition:
    possible = _shapes_at(condition.path, types, pins)
    condition = condition._replace(value=_plain_value(condition))
    if condition in kept and _can_match(condition, possible):
        return condition
    if condition.value == "" and not condition.negated:
        raise Misfit(_('Give a value. For empty text, use “is one of” with "".'))
    if condition.lookup == "in":
        values = [_fit(value, "exact", possible) for value in condition.value]
        return condition._replace(value=values)
    if _excludes_null(condition):
        return condition
    return condition._replace(value=_fit(condition.value, condition.lookup, possible))


def _excludes_null(condition: Condition) -> bool:
    """That is never a mistake, even where nothing is null."""
    return condition.negated and (condition.lookup == "isnull" or condition.value is None)


def _fit(value: Any, lookup: str, possible: Sequence[Shape]) -> Any:
    """As the first shape that takes it would spell it."""
    misfits = []
    # A shape that says nothing takes any spelling, so it has the last word.
    for shape in sorted(possible, key=lambda shape: shape.kind == "any"):
        try:
            return fitting.fit(value, lookup, shape)
        except Misfit as misfit:
            misfits.append(misfit)
    raise misfits[0]


def _can_match(condition: Condition, possible: Sequence[Shape]) -> bool:
    """Whether one of its values can, as it is spelled."""
    lookup = "exact" if condition.lookup == "in" else condition.lookup
    for value, shape in product(condition.values, possible):
        with suppress(Misfit):
            if fitting.fit(value, lookup, shape) == value or lookup != "exact":
                return True
    return False


def _can_hold(condition: Condition, type_: Declaration, pins: Pins) -> bool:
    possible = shapes.at(condition.path, [type_], pins)
    if not possible:
        return matching.holds_without_field(condition)
    return condition.negated or _can_match(condition, possible)


def _shapes_at(path: str, types: Sequence[Declaration], pins: Pins | None) -> list[Shape]:
    steps = path.split("__")
    if not all(steps) or len(steps) > paths.MAX_DEPTH or not _is_short_text(path):
        raise Misfit(_("A path is 1 to %d field names, joined by __.") % paths.MAX_DEPTH)
    if len(steps) > 1 and steps[-1] in _UNSUPPORTED and path not in paths.of(types, pins):
        raise Misfit(_("Use one of these lookups: %s.") % ", ".join(LOOKUPS))
    if possible := shapes.at(path, types, pins) if types else [Shape()]:
        return possible
    message = _("None of the chosen event types has this field.")
    by_spelling = {known.lower(): known for known in paths.of(types, pins)}
    if close := get_close_matches(path.lower().replace(".", "__"), by_spelling, n=1):
        message += " " + _("Did you mean %s?") % by_spelling[close[0]]
    raise Misfit(message)


def _plain_value(condition: Condition) -> Any:
    """What its lookup needs, whatever the field."""
    lookup = condition.lookup
    value = condition.value
    if lookup == "isnull":
        return fitting.boolean(value)
    if lookup == "in":
        if not isinstance(value, list | tuple | set) or not 0 < len(value) <= MAX_CHOICES:
            raise Misfit(_("Give a list of 1 to %d values.") % MAX_CHOICES)
        return [_scalar(item) for item in value]
    value = _scalar(value)
    if lookup != "exact" and (value is None or value == "" or isinstance(value, bool)):
        raise Misfit(_("Give a number or some text."))
    return str(value) if lookup == "startswith" else value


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
    raise Misfit(message % MAX_LENGTH)


def _is_short_text(text: str) -> bool:
    return len(text) <= MAX_LENGTH and " ".join(text.split()).isprintable() and "\n" not in text


def _invalid(message: str) -> ValidationError:
    return ValidationError(message, code="invalid_filter")
