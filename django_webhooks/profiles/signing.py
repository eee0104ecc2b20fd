"""The steps that every contract's signature shares."""

import hmac
import re
import time
from collections.abc import Iterable, Mapping
from datetime import timedelta

TOLERANCE = timedelta(minutes=5)

_SLICE = 2047
_UNIX_TIME = re.compile(r"[0-9]{1,15}")


class InvalidSignature(Exception):
    """A request is not authentic. The message gives the cause and quotes nothing from it."""


def sign(key: bytes, prefix: str, body: bytes) -> bytes:
    """Return the HMAC-SHA256 of "{prefix}.{body}"."""
    # Giving up the GIL beside a busy thread costs far more than the hash does.
    # hmac.digest() always gives it up, and update() does from 2 KiB on.
    mac = hmac.new(key, _to_bytes(prefix) + b".", "sha256")
    for start in range(0, len(body), _SLICE):
        mac.update(body[start : start + _SLICE])
    return mac.digest()


def text_key(secret: str) -> bytes:
    """Return the key of a contract that signs with the secret's own characters."""
    return _to_bytes(secret)


def read_header(headers: Mapping[str, str], name: str) -> str:
    wanted = name.lower()
    for found, value in headers.items():
        if found.lower() == wanted and value and value.strip():
            return value.strip()
    raise InvalidSignature(f"The {name} header is missing.")


def require_fresh(timestamp: str, now: float | None, tolerance: timedelta) -> None:
    if not _UNIX_TIME.fullmatch(timestamp):
        raise InvalidSignature("The timestamp is not a Unix time in whole seconds.")
    age = int(time.time() if now is None else now) - int(timestamp)
    if age > tolerance.total_seconds():
        raise InvalidSignature("The timestamp is too old.")
    if -age > tolerance.total_seconds():
        raise InvalidSignature("The timestamp is in the future.")


def require_match(expected: str, received: Iterable[str]) -> None:
    if not any(hmac.compare_digest(expected.encode(), _to_bytes(one)) for one in received):
        raise InvalidSignature("The signature does not match.")


def _to_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")
