"""Turns what people ask for into a subscription's columns, or says what is wrong with it."""

import json
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any
from unicodedata import category

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import get_supported_language_variant
from django.utils.translation import gettext as _

from django_webhooks import registry
from django_webhooks.encoding import InvalidEventData, encode
from django_webhooks.events import filters, versions
from django_webhooks.models import Mode, Subscription
from django_webhooks.models.subscription import unmatched_patterns
from django_webhooks.subscriptions import target
from django_webhooks.subscriptions.errors import Errors

MAX_PATTERNS = 200
MAX_METADATA_BYTES = 4096
PLAIN_FIELDS = ("description", "max_in_flight", "rate_limit", "ordered", "contact_email")
# What `update` takes, and the column that holds each.
COLUMNS = {
    **{name: name for name in (*PLAIN_FIELDS, "mode", "events", "language")},
    **{name: name for name in ("filter", "version", "metadata")},
    **target.COLUMNS,
}


def check_names(changes: Mapping[str, Any]) -> None:
    if unknown := changes.keys() - COLUMNS.keys():
        raise TypeError(f"A subscription has no option {', '.join(sorted(unknown))}.")


def apply(subscription: Subscription, changes: Mapping[str, Any], errors: Errors) -> target.Dropped:
    """Sets the columns from changes that `target.vet` has seen."""
    changed = {name for name in ("events", "version") if name in changes}
    if any(changes[name] != getattr(subscription, name) for name in changed):
        # The filter must fit the new types and version too.
        changes = {"filter": subscription.filter, **changes}
    if "version" in changes:
        with errors.of("version"):
            _pin(subscription, changes["version"])
    cleaners: dict[str, Callable[[Subscription, Any], object]] = {
        **{name: partial(clean_plain, name) for name in PLAIN_FIELDS},
        "mode": _clean_mode,
        "events": _clean_events,
        "filter": _clean_filter,
        "language": _clean_language,
        "metadata": _clean_metadata,
    }
    for name, clean in cleaners.items():
        if name in changes:
            with errors.of(name):
                setattr(subscription, name, clean(subscription, changes[name]))
    dropped = target.apply(subscription, changes, errors)
    if subscription.pushes and not subscription.encrypted_url and "mode" not in errors:
        missing = ValidationError(_("Enter the URL that will receive the webhooks."))
        errors.setdefault("url", missing)
    return dropped


def clean_plain(name: str, subscription: Subscription, value: Any) -> Any:
    field: Any = subscription._meta.get_field(name)
    if isinstance(value, str):
        value = " ".join(value.split())
        if any(category(char) in ("Cc", "Cs") for char in value):
            raise ValidationError(_("Remove the characters that are not text."))
    return field.clean(value, subscription)


def _pin(subscription: Subscription, version: str | None) -> None:
    if subscription.pk and version == subscription.version:
        # Pinning anew would move the types that have gained versions since.
        subscription.pinned_versions = versions.repair(version, subscription.pinned_versions)
    else:
        subscription.version, subscription.pinned_versions = versions.pin(version)


def _clean_mode(subscription: Subscription, text: str) -> Mode:
    modes = list(Mode) if subscription.get_profile().polling else [Mode.WEBHOOK]
    mode = str(text).strip().upper()
    if mode not in modes:
        raise ValidationError(_("Choose one of this profile's modes: %s.") % ", ".join(modes))
    return Mode(mode)


def _clean_events(subscription: Subscription, patterns: Sequence[str]) -> list[str]:
    if isinstance(patterns, str) or not 0 < len(patterns) <= MAX_PATTERNS:
        raise ValidationError(_("Give a list of 1 to %d event types or patterns.") % MAX_PATTERNS)
    cleaned = []
    for pattern in (pattern.strip() for pattern in patterns):
        # A typo would otherwise subscribe to nothing, silently.
        if pattern not in ("*", *subscription.events) and (
            not registry.NAME.fullmatch(pattern.replace("*", "_"))
            or unmatched_patterns(subscription.profile, [pattern])
        ):
            raise ValidationError(
                _("This profile has no event type like %s.") % ascii(pattern[:100])
            )
        declared = registry.find(pattern)
        cleaned.append(declared.name if declared else pattern)
    return list(dict.fromkeys(cleaned))


def _clean_filter(subscription: Subscription, value: object) -> dict[str, Any] | None:
    pins = subscription.pinned_versions or {}
    if value is None:
        return None
    return filters.clean(value, subscription.chosen_types, pins, subscription.filter)


def _clean_metadata(subscription: Subscription, value: object) -> Any:
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise ValidationError(_('Give a JSON object, such as {"plan": "gold"}.'))
    try:
        text = encode(value)
    except InvalidEventData as error:
        raise ValidationError(str(error)) from None
    if len(text.encode()) > MAX_METADATA_BYTES:
        raise ValidationError(_("The limit is %d bytes of JSON.") % MAX_METADATA_BYTES)
    if "\\u0000" in text:  # PostgreSQL's JSON column refuses it.
        raise ValidationError(_("Remove the characters that are not text."))
    return json.loads(text)


def _clean_language(subscription: Subscription, code: str | None) -> str:
    if not code or not code.strip():
        return ""
    try:
        return get_supported_language_variant(code.strip().lower().replace("_", "-"))
    except LookupError:
        message = _("Give a language code such as %s.") % settings.LANGUAGE_CODE
        raise ValidationError(message) from None
