"""Standard Webhooks 1.0.0, with symmetric signatures."""

import random
from base64 import b64decode, b64encode
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from email.utils import mktime_tz, parsedate_tz
from secrets import token_bytes

from django_webhooks.profiles.base import ZERO, Claim, Message, Profile, Verdict, utc_text
from django_webhooks.profiles.signing import InvalidSignature, read_header, sign

SECRET_PREFIX = "whsec_"
JITTER = 0.1
MAX_RETRY_AFTER = timedelta(hours=24)
MAX_PAUSE = timedelta(hours=1)
# The statuses that speak for the whole endpoint, and the least it rests after each.
MIN_PAUSE = {
    429: timedelta(seconds=1),
    502: timedelta(seconds=1),
    503: ZERO,
    504: timedelta(seconds=1),
}


@dataclass(frozen=True, kw_only=True)
class Standard(Profile):
    timeout: timedelta = timedelta(seconds=15)
    retry_delays: Sequence[timedelta] = (
        timedelta(seconds=5),
        timedelta(minutes=5),
        timedelta(minutes=30),
        timedelta(hours=2),
        timedelta(hours=5),
        timedelta(hours=10),
        timedelta(hours=14),
        timedelta(hours=20),
        timedelta(hours=24),
    )
    disable_after: timedelta | None = timedelta(days=5)
    secret_overlap: timedelta = timedelta(hours=24)

    sends_many_signatures = True

    @property
    def signature_header(self) -> str:
        return "webhook-signature"

    def new_secret(self) -> str:
        return SECRET_PREFIX + b64encode(token_bytes(32)).decode()

    def body(self, message: Message, now: int) -> bytes:
        created = utc_text(message.created_at)
        head = f'{{"id":"{message.event_id}","type":"{message.type}","timestamp":"{created}"'
        return b'%s,"data":%s}' % (head.encode(), message.data)

    def headers(
        self, message: Message, body: bytes, secrets: Sequence[str], now: int
    ) -> dict[str, str]:
        signatures = [_signature(secret, message.event_id, str(now), body) for secret in secrets]
        return {
            "Content-Type": "application/json",
            "webhook-id": message.event_id,
            "webhook-timestamp": str(now),
            self.signature_header: " ".join(signatures),
        }

    def claim(self, body: bytes, headers: Mapping[str, str], secret: str) -> Claim:
        signatures = read_header(headers, self.signature_header).split()
        event_id = read_header(headers, "webhook-id")
        timestamp = read_header(headers, "webhook-timestamp")
        try:
            return Claim(timestamp, signatures, _signature(secret, event_id, timestamp, body))
        except ValueError:
            raise InvalidSignature("The secret is not whsec_ followed by base64.") from None

    def judge(self, failures: int, status: int | None, retry_after: str, now: float) -> Verdict:
        asked = _requested_wait(retry_after, now)
        wait = super().judge(failures, status, retry_after, now).retry_in
        if wait is not None:
            wait = max(wait * random.uniform(1, 1 + JITTER), asked)
        pause = ZERO
        if status is not None and status in MIN_PAUSE:
            pause = min(max(asked, MIN_PAUSE[status]), MAX_PAUSE)
        return Verdict(wait, pause, disable=status == 410)


def _signature(secret: str, event_id: str, timestamp: str, body: bytes) -> str:
    encoded = secret.removeprefix(SECRET_PREFIX)
    key = b64decode(encoded + "=" * (-len(encoded) % 4), validate=True)
    if not key:
        raise ValueError("The secret is empty.")
    return "v1," + b64encode(sign(key, f"{event_id}.{timestamp}", body)).decode()


def _requested_wait(retry_after: str, now: float) -> timedelta:
    """Read Retry-After, in seconds or as an HTTP date. Anything else asks for no wait."""
    text = retry_after.strip()
    try:
        if text.isascii() and text.isdigit():
            seconds = float(text)
        elif date := parsedate_tz(text):
            seconds = mktime_tz(date) - now
        else:
            return ZERO
    except (ValueError, OverflowError):
        return ZERO
    return timedelta(seconds=min(max(seconds, 0), MAX_RETRY_AFTER.total_seconds()))
