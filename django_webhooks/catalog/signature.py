"""How a profile signs, worked out from a request that it really signed.

So a profile describes nothing twice, and a verifier is printed only if it reproduces a signature.
"""

import hmac
import re
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import cycle, permutations, product
from typing import NamedTuple

from django_webhooks.catalog.schemas import DELIVERY_ID, EVENT_ID, SENT_AT, example_message
from django_webhooks.profiles import Profile

# Only names and labels this plain are written into source code.
_HEADER = re.compile(r"[A-Za-z0-9_-]+")
_PREFIX = re.compile(r"[A-Za-z0-9]+_")
_LABEL = r"([A-Za-z0-9]{1,16}[=,:]|)"


class Digest(NamedTuple):
    algorithm: str
    base64_key: bool  # else the key is the secret's own characters
    parts: tuple[str, ...]  # "id" and "timestamp", in the order signed, and then the body
    joiner: str
    encoding: str  # "hex" or "base64"


class Layout(NamedTuple):
    separator: str  # between the signature header's entries
    label: str  # what precedes the signature in its entry
    timestamp_label: str  # likewise, if the timestamp is an entry


class Scheme(NamedTuple):
    digest: Digest
    layout: Layout
    secret_prefix: str
    signature_header: str
    timestamp_header: str
    id_header: str


def example_secret(profile: Profile) -> str:
    """One in the profile's format that is plainly made up, and the same every time."""
    prefix, filler = _secret_prefix(profile), cycle("048c")  # valid as hex and as base64
    rest = profile.new_secret().removeprefix(prefix)
    return prefix + re.sub(r"[^=]", lambda _: next(filler), rest)


def find_scheme(profile: Profile) -> Scheme | None:
    """None for a profile that signs in a way that the printed verifiers cannot follow."""
    message = example_message(*profile.test_event())
    secrets = [profile.new_secret() for _ in range(1 + profile.sends_many_signatures)]
    body = profile.body(message, SENT_AT)
    sent = profile.headers(message, body, secrets, SENT_AT)
    headers = {name: value for name, value in sent.items() if _HEADER.fullmatch(name)}
    carried = headers.get(profile.signature_header, "")
    prefix = _secret_prefix(profile)
    timestamp_header = header_holding(headers, str(SENT_AT))
    for id_ in (EVENT_ID, DELIVERY_ID):
        id_header = header_holding(headers, id_)
        for digest, signature in _candidates(secrets[0], prefix, id_, body):
            if signature not in carried or ("id" in digest.parts and not id_header):
                continue
            needs_timestamp = "timestamp" in digest.parts and not timestamp_header
            if layout := _layout(carried, signature, needs_timestamp):
                header = profile.signature_header
                return Scheme(digest, layout, prefix, header, timestamp_header, id_header)
    return None


def header_holding(headers: Mapping[str, str], *values: str) -> str:
    return next((name for name, value in headers.items() if value in values), "")


def _secret_prefix(profile: Profile) -> str:
    """A start like `whsec_`, if every secret has it."""
    starts = {_PREFIX.match(profile.new_secret()) for _ in range(4)}
    prefixes = {start[0] if start else "" for start in starts}
    return prefixes.pop() if len(prefixes) == 1 else ""


def _candidates(secret: str, prefix: str, id_: str, body: bytes) -> Iterator[tuple[Digest, str]]:
    keys = {False: secret.encode()}
    with suppress(ValueError):
        keys[True] = b64decode(secret.removeprefix(prefix), validate=True)
    values = {"id": id_, "timestamp": str(SENT_AT)}
    orders = [order for count in (1, 2, 0) for order in permutations(values, count)]
    for algorithm, base64_key, parts, joiner in product(
        ("sha256", "sha512", "sha1"), keys, orders, (".", ":", "")
    ):
        signed = "".join(values[part] + joiner for part in parts).encode() + body
        mac = hmac.digest(keys[base64_key], signed, algorithm)
        yield Digest(algorithm, base64_key, parts, joiner, "hex"), mac.hex()
        yield Digest(algorithm, base64_key, parts, joiner, "base64"), b64encode(mac).decode()


def _layout(carried: str, signature: str, needs_timestamp: bool) -> Layout | None:
    for separator in " ,;":
        entries = carried.split(separator)
        label, timestamp_label = _label(entries, signature), _label(entries, str(SENT_AT))
        if label is not None and (timestamp_label or not needs_timestamp):
            return Layout(separator, label, timestamp_label or "")
    return None


def _label(entries: list[str], value: str) -> str | None:
    found = (re.fullmatch(_LABEL + re.escape(value), entry) for entry in entries)
    return next((match[1] for match in found if match), None)
