"""A signature scheme, declared once. Signing, verifying and the guide's verifiers follow it."""

import hmac
import re
import time
from base64 import b64decode
from binascii import b2a_base64
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Literal, NamedTuple

from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.hmac import HMAC

from django_webhooks.profiles import ed25519

TOLERANCE = timedelta(minutes=5)

_UNIX_TIME = re.compile(r"[0-9]{1,15}")
# The guide writes these values into source code, so they are limited to plain characters.
_HEADER, _LABEL = "[A-Za-z0-9_-]", "([A-Za-z0-9_-]+[=,:])?"
_ALLOWED = {
    "header": f"{_HEADER}+",
    "algorithm": "sha256|sha512|sha1|ed25519",
    "encoding": "hex|base64",
    "joiner": "[.:|]?",
    "label": _LABEL,
    "separator": "[ ,;]",
    "id_header": f"{_HEADER}*",
    "timestamp_header": f"{_HEADER}*",
    "timestamp_label": _LABEL,
    "secret_prefix": "[A-Za-z0-9_]*",
}


class InvalidSignature(Exception):
    """A request is not authentic. The message gives the cause and quotes nothing from it."""


class Claim(NamedTuple):
    """The timestamp and signatures of a received request, and the signature it should have."""

    timestamp: str | None  # None if the contract signs no time
    signatures: Sequence[str]
    expected: str


@dataclass(frozen=True, kw_only=True, slots=True)
class SignatureScheme:
    """What is signed, with which key, and which headers carry the result."""

    header: str
    algorithm: Literal["sha256", "sha512", "sha1", "ed25519"] = "sha256"
    encoding: Literal["hex", "base64"] = "hex"
    signs: Sequence[Literal["id", "timestamp"]] = ("timestamp",)  # in order, before the body
    joiner: str = "."  # follows each of them
    label: str = ""  # precedes each signature in the header
    separator: str = " "  # between the header's entries
    id_header: str = ""
    timestamp_header: str = ""
    timestamp_label: str = ""  # if the timestamp is an entry of the signature header
    secret_prefix: str = ""
    base64_key: bool = False  # otherwise the key is the secret's own characters

    def __post_init__(self) -> None:
        object.__setattr__(self, "signs", tuple(self.signs))
        for name, pattern in _ALLOWED.items():
            if not re.fullmatch(pattern, value := getattr(self, name)):
                raise ValueError(f"{name} must match {pattern}, which {value!r} does not.")
        if not set(self.signs) <= {"id", "timestamp"}:
            raise ValueError("signs takes a list of 'id' and 'timestamp'.")
        if "id" in self.signs and not self.id_header:
            raise ValueError("A scheme that signs the id needs an id_header.")
        if "timestamp" in self.signs and not (self.timestamp_header or self.timestamp_label):
            raise ValueError("A signed timestamp needs a timestamp_header or a timestamp_label.")
        if self.separator in self.label + self.timestamp_label:
            raise ValueError("The separator cannot be part of a label.")
        if self.algorithm == "ed25519" and (self.encoding != "base64" or not self.base64_key):
            raise ValueError("ed25519 needs encoding='base64' and base64_key=True.")

    def headers(self, id_: str, body: bytes, secrets: Sequence[str], now: int) -> dict[str, str]:
        """Return the headers that carry one signature per secret, and the values signed."""
        timestamp = str(now)
        content = self._content(id_, timestamp, body)
        entries = [self.timestamp_label + timestamp] if self.timestamp_label else []
        for secret in secrets:
            entries.append(self.label + self._sign(secret, content))
        headers = {self.id_header: id_} if self.id_header else {}
        if self.timestamp_header:
            headers[self.timestamp_header] = timestamp
        headers[self.header] = self.separator.join(entries)
        return headers

    def claim(self, body: bytes, headers: Mapping[str, str], secret: str) -> Claim:
        entries = [one.strip() for one in read_header(headers, self.header).split(self.separator)]
        signatures = _labelled(entries, self.label)
        id_ = read_header(headers, self.id_header) if "id" in self.signs else ""
        timestamp = self._timestamp(entries, headers)
        content = self._content(id_, timestamp or "", body)
        try:
            if self.algorithm == "ed25519":
                expected = ed25519.find_valid(secret, content, signatures)
            else:
                expected = self._sign(secret, content)
        except ValueError:
            raise InvalidSignature("The secret is not in this profile's format.") from None
        if expected is None:
            raise InvalidSignature("The signature does not match.")
        if self.encoding == "hex":
            signatures = [one.lower() for one in signatures]
        return Claim(timestamp, signatures, expected)

    def key(self, secret: str) -> bytes:
        """Return the HMAC key. Raises ValueError if the secret is not in the scheme's format."""
        return _key(secret, self.secret_prefix, self.base64_key)

    def _content(self, id_: str, timestamp: str, body: bytes) -> bytes:
        head = ""
        for part in self.signs:
            head += (id_ if part == "id" else timestamp) + self.joiner
        return _to_bytes(head) + body

    def _sign(self, secret: str, content: bytes) -> str:
        if self.algorithm == "ed25519":
            signature = ed25519.sign(secret, content)
        else:
            keyed = _keyed(secret, self.algorithm, self.secret_prefix, self.base64_key).copy()
            keyed.update(content)
            signature = keyed.finalize()
        return signature.hex() if self.encoding == "hex" else b2a_base64(signature)[:-1].decode()

    def _timestamp(self, entries: Sequence[str], headers: Mapping[str, str]) -> str | None:
        if "timestamp" not in self.signs:
            return None
        if not self.timestamp_label:
            return read_header(headers, self.timestamp_header)
        if found := _labelled(entries, self.timestamp_label):
            return found[0]
        raise InvalidSignature(f"The {self.header} header has no {self.timestamp_label} entry.")


def sign(key: bytes, prefix: str, body: bytes) -> bytes:
    """Return the HMAC-SHA256 of "{prefix}.{body}", for a profile that writes its own headers."""
    return hmac.digest(key, _to_bytes(f"{prefix}.") + body, "sha256")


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


def _key(secret: str, prefix: str, is_base64: bool) -> bytes:
    if not is_base64:
        return text_key(secret)
    encoded = secret.removeprefix(prefix)
    if not (key := b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)):
        raise ValueError("The secret is empty.")
    return key


@lru_cache(maxsize=4096)
def _keyed(secret: str, algorithm: str, prefix: str, is_base64: bool) -> HMAC:
    """Setting up a key costs three times what signing a small body does."""
    return HMAC(_key(secret, prefix, is_base64), getattr(hashes, algorithm.upper())())


def _labelled(entries: Iterable[str], label: str) -> list[str]:
    return [entry.removeprefix(label) for entry in entries if entry.startswith(label)]


def _to_bytes(text: str) -> bytes:
    return text.encode("utf-8", "surrogatepass")
