"""Where a subscription's requests go, and the credentials that they carry."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from datetime import timedelta
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from django_webhooks.conf import conf
from django_webhooks.encryption import MissingKey, decrypt, encrypt
from django_webhooks.models import Notice, NoticeKind, Subscription, clock
from django_webhooks.subscriptions.errors import Errors
from django_webhooks.transport.addresses import Network
from django_webhooks.transport.auth import clean_client_certificate, clean_oauth2
from django_webhooks.transport.headers import clean_headers
from django_webhooks.transport.urls import clean_url, looked_up, origin

# Shown in place of a header's value. Sent back as the value, it keeps the stored one.
MASK = "********"
EXPIRY_WARNING = timedelta(days=30)
CREDENTIALS = {
    "oauth2": "encrypted_oauth2",
    "client_certificate": "encrypted_client_certificate",
    "auth": "auth",
}
COLUMNS = {"url": "encrypted_url", "headers": "encrypted_headers", **CREDENTIALS}


class Dropped(NamedTuple):
    """The names of what did not follow the URL to another host."""

    headers: Sequence[str] = ()
    credentials: Sequence[str] = ()


@sensitive_variables()
def vet(
    subscription: Subscription,
    changes: Mapping[str, Any],
    errors: Errors,
    also_allowed: Sequence[Network] = (),
    *,
    resolve: bool = True,
) -> dict[str, Any]:
    """The changes with their URLs cleaned. It asks the DNS, so call it before taking any lock."""
    vetted, networks = dict(changes), [*conf.allowed_networks, *also_allowed]
    if "url" in vetted:
        with errors.of("url"):
            text = _unmask(subscription, vetted.pop("url") or "")
            url = text.strip() and clean_url(text, networks, resolve=resolve)
            vetted["url"] = url and subscription.get_profile().complete_url(url)
    if vetted.get("oauth2"):
        with errors.of("oauth2"):
            vetted["oauth2"] = clean_oauth2(vetted.pop("oauth2"), networks, resolve=resolve)
    return vetted


def names_looked_up(changes: Mapping[str, Any]) -> AbstractContextManager[None]:
    """Asks the DNS now, so that `vet` can be called in a transaction that the block opens."""
    oauth2 = changes.get("oauth2")
    token_url = oauth2.get("token_url") if isinstance(oauth2, Mapping) else None
    return looked_up(url for url in (changes.get("url"), token_url) if isinstance(url, str))


@sensitive_variables()
def apply(subscription: Subscription, changes: Mapping[str, Any], errors: Errors) -> Dropped:
    """Sets the columns from vetted changes."""
    if not changes.keys() & COLUMNS.keys():
        return Dropped()
    dropped, before = Dropped(), subscription.masked_url
    stored_url = subscription.encrypted_url
    if "url" in changes:
        _store(subscription, "url", changes["url"])
        subscription.masked_url = changes["url"] and origin(changes["url"])
    # A credential meant for one host must not follow the URL to another.
    if moved := bool(before) and before != subscription.masked_url:
        held = [name for name, column in CREDENTIALS.items() if getattr(subscription, column)]
        dropped = Dropped(
            [] if "headers" in changes else subscription.header_names,
            [name for name in held if name not in changes],
        )
        changes = {**dict.fromkeys(held), **changes}
    # On a shared host, such as a cloud's, another path is somebody else's resource.
    if subscription.auth and "auth" not in changes and stored_url != subscription.encrypted_url:
        message = _("This URL uses the site's own credentials. Ask the operator to change it.")
        errors["url"] = ValidationError(message, code="site_auth")
    setters: dict[str, Callable[[Subscription, Any], None]] = {
        "oauth2": _set_oauth2,
        "client_certificate": _set_certificate,
        "auth": _set_auth,
    }
    for name, set_ in setters.items():
        if name in changes:
            with errors.of(name):
                set_(subscription, changes[name])
    # Each of these fills the Authorization header.
    has_password = "@" in urlsplit(subscription.editable_url).netloc
    ways = sum(map(bool, [has_password, subscription.encrypted_oauth2, subscription.auth]))
    if ways > 1:
        message = _("Use one way to authenticate: a password in the URL, OAuth 2.0 or the site's.")
        errors.setdefault("auth" if subscription.auth else "oauth2", ValidationError(message))
    with errors.of("headers"):
        _set_headers(subscription, changes, ["Authorization"] if ways else [], moved=moved)
    return dropped


def expiry_warnings(subscriptions: Iterable[Subscription]) -> list[Notice]:
    """Each is due 30 days before a certificate expires, or with a third of its time left."""
    return [
        Notice(
            subscription=subscription,
            kind=NoticeKind.EXPIRING,
            due_at=end - min(EXPIRY_WARNING, (end - clock.now()) / 3),
        )
        for subscription in subscriptions
        if (end := subscription.certificate_expires_at)
    ]


def _unmask(subscription: Subscription, text: str) -> str:
    """A form sends back the masked URL that it showed. On the same host, keep the password."""
    shown = urlsplit(subscription.editable_url).netloc
    if "@" in shown and text.strip().startswith(f"https://{shown}/"):
        return text.replace(shown, urlsplit(subscription.url).netloc, 1)
    return text


def _set_oauth2(subscription: Subscription, value: Mapping[str, str] | None) -> None:
    _store(subscription, "oauth2", json.dumps(value) if value else "")


def _set_certificate(subscription: Subscription, value: str | None) -> None:
    pem, subscription.certificate_expires_at = (
        clean_client_certificate(value) if value else ("", None)
    )
    _store(subscription, "client_certificate", pem)


def _set_auth(subscription: Subscription, name: str | None) -> None:
    if name and name not in conf.auth_names:
        raise ValidationError(_("%s is not in WEBHOOKS['AUTH'].") % ascii(name))
    subscription.auth = name or ""


def _set_headers(
    subscription: Subscription, changes: Mapping[str, Any], taken: list[str], *, moved: bool
) -> None:
    # Decrypt only if needed, so that typing them all again works after an encryption key is lost.
    needed = "headers" not in changes or MASK in str(changes["headers"])
    kept = subscription.headers if needed and not moved else {}
    given = changes.get("headers", kept)
    reserved = [*subscription.get_profile().header_names, *taken] if given else []
    headers = _clean_headers(given or {}, kept, reserved)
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
