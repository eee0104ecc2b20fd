"""What has arrived, and whether it was signed."""

import hmac
import time
from base64 import b64decode, b64encode
from collections.abc import Mapping
from typing import NamedTuple

CHECK_EVERY = 50

# A path, and the id of an event.
Key = tuple[bytes, bytes]


class Totals(NamedTuple):
    distinct: int
    # Arrived again after a success.
    duplicates: int
    forged: int
    connections: int
    hanging: int
    first_at: float


class Ledger:
    def __init__(self, secrets: Mapping[str, str]) -> None:
        self.secrets = secrets
        self.first_arrivals: dict[Key, float] = {}
        self.failed: set[Key] = set()
        self.duplicates = self.forged = self.connections = self.hanging = 0

    def enter(self, key: Key, head: bytes, body: bytes, fail_every: int) -> bool:
        """Counts a request, and says whether it succeeds. Only a first attempt can fail."""
        if key in self.first_arrivals:
            if key in self.failed:
                self.failed.remove(key)
            else:
                self.duplicates += 1
            return True
        number = len(self.first_arrivals)
        self.first_arrivals[key] = time.time()
        if number % CHECK_EVERY == 0:
            self.forged += not is_signed(self.secrets[key[0].decode()], head, body)
        if fail_every and number % fail_every == 0:
            self.failed.add(key)
            return False
        return True

    def totals(self) -> Totals:
        times = self.first_arrivals.values()
        return Totals(
            len(times),
            self.duplicates,
            self.forged,
            self.connections,
            self.hanging,
            next(iter(times), 0.0),
        )


def is_signed(secret: str, head: bytes, body: bytes) -> bool:
    """Shares no code with the senders."""
    fields = (line.partition(b":") for line in head.splitlines()[1:])
    headers = {name.lower(): value.strip() for name, _, value in fields}
    if signature := headers.get(b"django-webhook-signature-v1"):
        signed = headers[b"django-webhook-request-timestamp"] + b":" + body
        return signature.decode() == hmac.digest(secret.encode(), signed, "sha256").hex()
    signed = b".".join([headers[b"webhook-id"], headers[b"webhook-timestamp"], body])
    digest = hmac.digest(b64decode(secret.removeprefix("whsec_")), signed, "sha256")
    return b"v1," + b64encode(digest) in headers[b"webhook-signature"].split()
