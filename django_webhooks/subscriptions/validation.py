"""Turns what people ask for into a subscription's columns, or says what is wrong with it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import get_supported_language_variant
from django.utils.translation import gettext as _

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.encryption import MissingKey, decrypt, encrypt
from django_webhooks.models import Mode, Subscription
from django_webhooks.models.subscription import unmatched_patterns
from django_webhooks.transport import clean_headers, clean_url, origin
from django_webhooks.transport.addresses import Network

# Shown in place of a header's value. Sent back as the value, it keeps the stored one.
MASK = "********"
MAX_PATTERNS = 200
PLAIN_FIELDS = ("description", "max_in_flight", "rate_limit", "ordered", "contact_email")
# What `update` takes, and the column that holds each.
COLUMNS = {
    **{name: name for name in (*PLAIN_FIELDS, "mode", "events", "language")},
    "url": "encrypted_url",
    "headers": "encrypted_headers",
}


class Errors(dict[str, ValidationError]):
    """Collects the first error of each field, so that all bad fields are reported at once."""

    @contextmanager
    def of(self, field: str) -> Iterator[None]:
        try:
            yield
        except ValidationError as error:
            self.setdefault(field, error)

    def raise_any(self) -> None:
        if self:
            raise ValidationError(dict(self))


def vet(
    subscription: Subscription,
    changes: Mapping[str, Any],
    errors: Errors,
    also_allowed: Sequence[Network] = (),
) -> dict[str, Any]:
    """The changes with their URL cleaned. It asks the DNS, so call it before taking any lock."""
    if unknown := changes.keys() - COLUMNS.keys():
        raise TypeError(f"A subscription has no option {', '.join(sorted(unknown))}.")
    vetted = dict(changes)
    if "url" in vetted:
        with errors.of("url"):
            networks = [*conf.allowed_networks, *also_allowed]
            vetted["url"] = _clean_url(subscription, vetted.pop("url"), networks)
    return vetted


def apply(subscription: Subscription, changes: Mapping[str, Any], errors: Errors) -> list[str]:
    """Sets the columns from vetted changes. Returns the extra headers that a move dropped."""
    cleaners = {
        **{name: partial(_clean_plain, name) for name in PLAIN_FIELDS},
        "mode": _clean_mode,
        "events": _clean_events,
        "language": _clean_language,
    }
    for name, clean in cleaners.items():
        if name in changes:
            with errors.of(name):
                setattr(subscription, name, clean(subscription, changes[name]))
    moved = "url" in changes and _apply_url(subscription, changes["url"])
    dropped = subscription.header_names if moved and "headers" not in changes else []
    if changes.keys() & {"url", "headers"}:
        with errors.of("headers"):
            _apply_headers(subscription, changes, moved=moved)
    if subscription.pushes and not subscription.encrypted_url and "mode" not in errors:
        missing = ValidationError(_("Enter the URL that will receive the webhooks."))
        errors.setdefault("url", missing)
    return dropped


def _clean_url(subscription: Subscription, text: str | None, networks: Sequence[Network]) -> str:
    if not text or not text.strip():
        return ""
    # A form sends back the masked URL that it showed. On the same host, keep the stored password.
    shown = urlsplit(subscription.editable_url).netloc
    if "@" in shown and text.strip().startswith(f"https://{shown}/"):
        text = text.replace(shown, urlsplit(subscription.url).netloc, 1)
    return clean_url(text, networks)


def _apply_url(subscription: Subscription, url: str) -> bool:
    """Returns True if the URL has left its host."""
    before = subscription.masked_url
    _store(subscription, "url", url)
    subscription.masked_url = url and origin(url)
    return bool(before) and before != subscription.masked_url


def _apply_headers(subscription: Subscription, changes: Mapping[str, Any], *, moved: bool) -> None:
    # Decrypt only if needed, so that typing them all again works after an encryption key is lost.
    needed = "headers" not in changes or MASK in str(changes["headers"])
    # An API key meant for one host must not follow the URL to another.
    kept = subscription.headers if needed and not moved else {}
    reserved = list(subscription.get_profile().header_names)
    if "@" in urlsplit(subscription.editable_url).netloc:
        reserved.append("Authorization")
    headers = _clean_headers(changes.get("headers", kept) or {}, kept, reserved)
    subscription.header_names = list(headers)
    _store(subscription, "headers", json.dumps(headers) if headers else "")


def _store(subscription: Subscription, name: str, text: str) -> None:
    """Encrypts a value, unless it is the stored one: a new ciphertext is how a change shows."""
    with suppress(MissingKey):
        if decrypt(getattr(subscription, COLUMNS[name])) == text:
            return
    setattr(subscription, COLUMNS[name], encrypt(text))


def _clean_headers(
    given: Mapping[str, str], stored: Mapping[str, str], reserved: Sequence[str]
) -> dict[str, str]:
    values = {name.lower(): value for name, value in stored.items()}
    headers = clean_headers(given, reserved)
    for name in [name for name, value in headers.items() if value == MASK]:
        if name.lower() not in values:
            raise ValidationError(_("Type the value of %s again, or remove the header.") % name)
        headers[name] = values[name.lower()]
    return clean_headers(headers, reserved)


def _clean_plain(name: str, subscription: Subscription, value: Any) -> Any:
    field: Any = subscription._meta.get_field(name)
    if isinstance(value, str):
        value = " ".join(value.split())
        if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in value):
            raise ValidationError(_("Remove the characters that are not text."))
    return field.clean(value, subscription)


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


def _clean_language(subscription: Subscription, code: str | None) -> str:
    if not code or not code.strip():
        return ""
    try:
        return get_supported_language_variant(code.strip().lower().replace("_", "-"))
    except LookupError:
        message = _("Give a language code such as %s.") % settings.LANGUAGE_CODE
        raise ValidationError(message) from None
