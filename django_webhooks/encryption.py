"""Secrets, URLs and extra headers at rest."""

from base64 import urlsafe_b64encode
from functools import lru_cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.utils.crypto import salted_hmac

from django_webhooks.conf import conf

# Part of the storage format: with another salt, no stored value would open.
SALT = "django_webhooks.encryption"
MISSING_KEY = (
    "A stored secret was encrypted with a key that is no longer configured. Put the old key back "
    "in SECRET_KEY_FALLBACKS or WEBHOOKS['ENCRYPTION_KEYS']."
)


class MissingKey(Exception):
    """No configured key opens a stored value."""


@lru_cache(maxsize=4)
def _cipher(*keys: str | bytes) -> MultiFernet:
    derived = (salted_hmac(SALT, "", key, algorithm="sha256").digest() for key in keys)
    return MultiFernet([Fernet(urlsafe_b64encode(key)) for key in derived])


def key_ids() -> list[str]:
    """Newest first. A stored value starts with its key's id, so SQL can find the outdated ones."""
    return [
        salted_hmac(SALT, "id", key, algorithm="sha256").hexdigest()[:8]
        for key in conf.encryption_keys
    ]


def encrypt(text: str) -> str:
    if not text:
        return ""
    return f"{key_ids()[0]}:{_cipher(*conf.encryption_keys).encrypt(text.encode()).decode()}"


def decrypt(stored: str) -> str:
    if not stored:
        return ""
    try:
        return _cipher(*conf.encryption_keys).decrypt(stored.rpartition(":")[2]).decode()
    except InvalidToken:
        raise MissingKey(MISSING_KEY) from None
