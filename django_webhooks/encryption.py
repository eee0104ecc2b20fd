"""Secrets, URLs and extra headers at rest."""

from base64 import urlsafe_b64encode
from functools import lru_cache

from cryptography.fernet import Fernet, InvalidToken, MultiFernet
from django.utils.crypto import salted_hmac

from django_webhooks.conf import conf


class MissingKey(Exception):
    """No configured key opens a stored value."""


@lru_cache(maxsize=4)
def _cipher(*keys: str | bytes) -> MultiFernet:
    derived = (salted_hmac(__name__, "", key, algorithm="sha256").digest() for key in keys)
    return MultiFernet([Fernet(urlsafe_b64encode(key)) for key in derived])


def encrypt(text: str) -> str:
    return _cipher(*conf.encryption_keys).encrypt(text.encode()).decode() if text else ""


def decrypt(token: str) -> str:
    try:
        return _cipher(*conf.encryption_keys).decrypt(token).decode() if token else ""
    except InvalidToken:
        raise MissingKey(
            "A stored secret was encrypted with a key that is no longer configured. Put the old "
            "key back in SECRET_KEY_FALLBACKS or WEBHOOKS['ENCRYPTION_KEYS']."
        ) from None
