"""Checks the credentials that a subscription presents. No message quotes one."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from django_webhooks.transport.addresses import Network
from django_webhooks.transport.urls import BLANKS, MAX_URL_LENGTH, clean_url, mask_url

MAX_PEM_LENGTH = 32 * 1024
OAUTH2_FIELDS = ("token_url", "client_id", "client_secret", "scope")


def clean_oauth2(
    value: object, allowed_networks: Sequence[Network], *, resolve: bool = True
) -> dict[str, str]:
    if not isinstance(value, Mapping) or not set(value) <= set(OAUTH2_FIELDS):
        message = _("Give token_url, client_id, client_secret and, if needed, scope.")
        raise ValidationError(message, code="fields")
    cleaned = {}
    for name in OAUTH2_FIELDS:
        given = value.get(name) or ""
        text = given.strip(BLANKS) if isinstance(given, str) else "\n"
        cleaned[name] = text
        if not (text or name == "scope") or len(text) > MAX_URL_LENGTH or not text.isprintable():
            raise ValidationError(
                _("%(name)s must be one line of text, of up to %(limit)d characters."),
                code="text",
                params={"name": name, "limit": MAX_URL_LENGTH},
            )
    try:
        url = clean_url(cleaned["token_url"], allowed_networks, resolve=resolve)
    except ValidationError as error:
        raise ValidationError(f"token_url: {error.messages[0]}", code=error.code) from None
    if mask_url(url) != url:
        raise ValidationError(_("token_url cannot hold a user and password."), code="userinfo")
    cleaned["token_url"] = url
    return cleaned


def clean_client_certificate(pem: object) -> tuple[str, datetime]:
    """The certificate, its chain and its key in the order that TLS needs, and when it expires."""
    if not isinstance(pem, str) or len(pem) > MAX_PEM_LENGTH:
        message = _("The client certificate must be PEM text of up to %d KiB.")
        raise ValidationError(message % (MAX_PEM_LENGTH // 1024), code="too_long")
    data = "\n".join(line.strip(BLANKS) for line in pem.splitlines()).encode(errors="replace")
    try:
        chain = x509.load_pem_x509_certificates(data)
        public_keys: list[object] = [certificate.public_key() for certificate in chain]
    except (UnsupportedAlgorithm, ValueError, x509.InvalidVersion):
        message = _("No valid certificate was found. It starts with -----BEGIN CERTIFICATE-----.")
        raise ValidationError(message, code="no_certificate") from None
    try:
        key = serialization.load_pem_private_key(data, password=None)
    except TypeError:
        message = _("The private key has a password. Export it without one.")
        raise ValidationError(message, code="encrypted") from None
    except (UnsupportedAlgorithm, ValueError):
        message = _("No valid private key was found. Add it after the certificate.")
        raise ValidationError(message, code="no_key") from None
    if key.public_key() not in public_keys:
        raise ValidationError(_("The private key is not this certificate's."), code="mismatch")
    if isinstance(key, rsa.RSAPrivateKey) and key.key_size < 2048:
        raise ValidationError(_("An RSA key needs at least 2048 bits."), code="weak")
    own = chain.pop(public_keys.index(key.public_key()))
    start = own.not_valid_before_utc
    end = own.not_valid_after_utc
    if not start <= datetime.now(UTC) < end:
        raise ValidationError(
            _("The certificate has expired or is not yet valid (%(start)s to %(end)s)."),
            code="expired",
            params={"start": start.date().isoformat(), "end": end.date().isoformat()},
        )
    parts = [certificate.public_bytes(Encoding.PEM) for certificate in (own, *chain)]
    parts.append(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()))
    return b"".join(parts).decode(), end
