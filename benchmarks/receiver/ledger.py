"""What has arrived, and whether it was signed."""

import hmac
import time
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import NamedTuple

CHECK_EVERY = 50


class Totals(NamedTuple):
    distinct: int
    repeats: int
    checked: int
    forged: int
    connections: int
    hanging: int
    first_at: float
    last_at: float


class Ledger:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        self.secrets = secrets
        # By path and id.
        self.first_arrivals: dict[tuple[bytes, bytes], float] = {}
        self.second_arrivals: dict[tuple[bytes, bytes], float] = {}
        self.repeats = self.checked = self.forged = self.connections = self.hanging = 0

    def enter(self, path: bytes, headers: Mapping[bytes, bytes], body: bytes) -> bool:
        """True if this delivery is new."""
        # django-webhook sends no id, but its bodies differ.
        key = path, headers.get(b"webhook-id") or b"%d" % hash(body)
        if key in self.first_arrivals:
            self.repeats += 1
            self.second_arrivals.setdefault(key, time.time())
            return False
        if len(self.first_arrivals) % CHECK_EVERY == 0:
            self.checked += 1
            self.forged += not is_signed(self.secrets[path.decode()], headers, body)
        self.first_arrivals[key] = time.time()
        return True

    def totals(self) -> Totals:
        times = self.first_arrivals.values()
        return Totals(
            len(times),
            self.repeats,
            self.checked,
            self.forged,
            self.connections,
            self.hanging,
            next(iter(times), 0.0),
            next(reversed(times), 0.0),
        )


def is_signed(secret: str, headers: Mapping[bytes, bytes], body: bytes) -> bool:
    """Shares no code with the senders."""
    if signature := headers.get(b"django-webhook-signature-v1"):
        signed = headers[b"django-webhook-request-timestamp"] + b":" + body
        return signature.decode() == hmac.digest(secret.encode(), signed, "sha256").hex()
    signed = b".".join([headers[b"webhook-id"], headers[b"webhook-timestamp"], body])
    digest = hmac.digest(b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    return b"v1," + b64encode(digest) in headers[b"webhook-signature"].split()
