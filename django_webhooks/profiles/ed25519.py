"""Ed25519 keys, written as Standard Webhooks writes them. A malformed one raises ValueError."""

from base64 import b64decode, b64encode
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

PRIVATE_PREFIX, PUBLIC_PREFIX = "whsk_", "whpk_"
# Each check hashes the whole body, so a forged header must not ask for hundreds.
MAX_SIGNATURES = 16


def new_private_key() -> str:
    return _to_text(Ed25519PrivateKey.generate())


def clean_private_key(text: str) -> str:
    """Accepts the seed alone, or the seed followed by its public key, as Svix stores it."""
    full = _to_text(_load(text))
    if not text.startswith(PRIVATE_PREFIX) or _decode(text) not in (_decode(full), _seed(full)):
        raise ValueError("This is not an Ed25519 private key.")
    return full


def public_key(private_key: str) -> str:
    return PUBLIC_PREFIX + b64encode(_load(private_key).public_key().public_bytes_raw()).decode()


def sign(private_key: str, content: bytes) -> bytes:
    return _load(private_key).sign(content)


def find_valid(public_key: str, content: bytes, signatures: Sequence[str]) -> str | None:
    """Return the first of the base64 signatures that this key verifies."""
    raw = b64decode(public_key.removeprefix(PUBLIC_PREFIX), validate=True)
    key = Ed25519PublicKey.from_public_bytes(raw)
    for signature in signatures[:MAX_SIGNATURES]:
        with suppress(InvalidSignature, ValueError):
            key.verify(b64decode(signature, validate=True), content)
            return signature
    return None


# Loading a key costs as much as signing with it.
@lru_cache(maxsize=1024)
def _load(private_key: str) -> Ed25519PrivateKey:
    return Ed25519PrivateKey.from_private_bytes(_seed(private_key))


def _seed(private_key: str) -> bytes:
    return _decode(private_key)[:32]


def _decode(private_key: str) -> bytes:
    return b64decode(private_key.removeprefix(PRIVATE_PREFIX), validate=True)


def _to_text(key: Ed25519PrivateKey) -> str:
    pair = key.private_bytes_raw() + key.public_key().public_bytes_raw()
    return PRIVATE_PREFIX + b64encode(pair).decode()
