"""Turns what people ask for into a subscription's columns, or says what is wrong with it."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlsplit

from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import get_supported_language_variant
from django.utils.translation import gettext as _

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.encryption import encrypt
from django_webhooks.models import Mode, Subscription
from django_webhooks.transport import clean_headers, clean_url, mask_url, origin
from django_webhooks.transport.addresses import Network

# Shown in place of a header's value. Sent back as the value, it means "as it is".
MASK = "********"
MAX_PATTERNS = 200
PLAIN_FIELDS = ("description", "max_in_flight", "rate_limit", "ordered", "contact_email")


@contextmanager
def blaming(field: str) -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise ValidationError({field: error}) from None


def clean_profile(name: str | None) -> str:
    if name is None:
        return conf.default_profile
    for known in conf.profiles:
        if known.lower() == name.strip().lower():
            return known
    message = _("Choose one of these profiles: %s.") % ", ".join(conf.profiles)
    raise ValidationError({"profile": message})


def vet_url(
    subscription: Subscription, text: str | None, also_allowed: Sequence[Network] = ()
) -> str:
    """The URL to store. It may ask the DNS, so call it before taking any lock."""
    if not text or not text.strip():
        return ""
    # A form sends back the masked URL that it showed. On the same host, the mask is the password.
    shown = urlsplit(subscription.masked_url).netloc
    if "@" in shown and text.strip().startswith(f"https://{shown}/"):
        text = text.replace(shown, urlsplit(subscription.url).netloc, 1)
    with blaming("url"):
        return clean_url(text, [*conf.allowed_networks, *also_allowed])


def apply(subscription: Subscription, changes: Mapping[str, Any]) -> list[str]:
    """Sets the columns, and returns the names of the extra headers that a move dropped."""
    unknown = changes.keys() - {*PLAIN_FIELDS, "url", "headers", "mode", "events", "language"}
    if unknown:
        raise TypeError(f"A subscription has no option {', '.join(sorted(unknown))}.")
    for name in changes.keys() & PLAIN_FIELDS:
        with blaming(name):
            setattr(subscription, name, _clean_plain(subscription, name, changes[name]))
    if "mode" in changes:
        with blaming("mode"):
            subscription.mode = _clean_mode(subscription, changes["mode"])
    if "events" in changes:
        with blaming("events"):
            subscription.events = _clean_events(subscription, changes["events"])
    if "language" in changes:
        with blaming("language"):
            subscription.language = _clean_language(changes["language"])
    dropped = _apply_address(subscription, changes) if changes.keys() & {"url", "headers"} else []
    if subscription.pushes and not subscription.encrypted_url:
        raise ValidationError({"url": _("Enter the URL that will receive the webhooks.")})
    return dropped


def _apply_address(subscription: Subscription, changes: Mapping[str, Any]) -> list[str]:
    before = subscription.masked_url
    if "url" in changes:
        subscription.encrypted_url = encrypt(changes["url"])
        subscription.masked_url = changes["url"] and mask_url(changes["url"])
    after = subscription.masked_url
    # An API key meant for one host must not follow the URL to another.
    moved = bool(before) and (not after or origin(before) != origin(after))
    # Read only if needed: typing them all again is the way out of a lost encryption key.
    needed = "headers" not in changes or MASK in str(changes["headers"])
    kept = subscription.headers if needed and not moved else {}
    dropped = subscription.header_names if moved and "headers" not in changes else []
    reserved = list(subscription.get_profile().header_names)
    if "@" in urlsplit(after).netloc:
        reserved.append("Authorization")
    with blaming("headers"):
        headers = _clean_headers(changes.get("headers", kept) or {}, kept, reserved)
    subscription.header_names = list(headers)
    subscription.encrypted_headers = encrypt(json.dumps(headers)) if headers else ""
    return dropped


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


def _clean_plain(subscription: Subscription, name: str, value: Any) -> Any:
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
    on_offer = [type_.name for type_ in registry.carried_by(subscription.profile)]
    cleaned = []
    for pattern in (pattern.strip() for pattern in patterns):
        # A typo would otherwise subscribe to nothing, silently.
        if pattern not in ("*", *subscription.events) and not (
            registry.NAME.fullmatch(pattern.replace("*", "_"))
            and any(registry.matches(name, [pattern]) for name in on_offer)
        ):
            raise ValidationError(
                _("This profile has no event type like %s.") % ascii(pattern[:100])
            )
        declared = registry.find(pattern)
        cleaned.append(declared.name if declared else pattern)
    return list(dict.fromkeys(cleaned))


def _clean_language(code: str | None) -> str:
    if not code or not code.strip():
        return ""
    try:
        return get_supported_language_variant(code.strip().lower().replace("_", "-"))
    except LookupError:
        message = _("Give a language code such as %s.") % settings.LANGUAGE_CODE
        raise ValidationError(message) from None
