"""Standard Webhooks 1.0.0."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property
from typing import Literal

from django.utils.translation import gettext_lazy as _

from django_webhooks.profiles import ed25519, envelope
from django_webhooks.profiles.base import (
    ZERO,
    Message,
    Profile,
    Verdict,
    check_brand,
    utc_text_with_milliseconds,
)
from django_webhooks.profiles.envelope import Schema
from django_webhooks.profiles.retry_after import MAX_PAUSE, requested_wait
from django_webhooks.profiles.signing import SignatureScheme

JITTER = 0.1
# The statuses that pause the whole endpoint, and the shortest pause after each.
MIN_PAUSE = {
    429: timedelta(seconds=1),
    502: timedelta(seconds=1),
    503: ZERO,
    504: timedelta(seconds=1),
}


@dataclass(frozen=True, kw_only=True)
class Standard(Profile):
    prefix: str = "webhook"
    signing: Literal["hmac", "ed25519"] = "hmac"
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

    label = _("Standard Webhooks")
    description = _("For your own code or an automation tool. Libraries verify its signature.")
    sends_many_signatures = True

    def __post_init__(self) -> None:
        check_brand(self.prefix, "prefix")
        if self.signing not in ("hmac", "ed25519"):
            raise ValueError(f"signing must be 'hmac' or 'ed25519', not {self.signing!r}.")
        super().__post_init__()

    @property
    def signature_header(self) -> str:
        return f"{self.prefix}-signature"

    @cached_property
    def signature_scheme(self) -> SignatureScheme:
        symmetric = self.signing == "hmac"
        return SignatureScheme(
            header=self.signature_header,
            algorithm="sha256" if symmetric else "ed25519",
            encoding="base64",
            signs=("id", "timestamp"),
            label="v1," if symmetric else "v1a,",
            id_header=f"{self.prefix}-id",
            timestamp_header=f"{self.prefix}-timestamp",
            secret_prefix="whsec_" if symmetric else ed25519.PRIVATE_PREFIX,
            base64_key=True,
        )

    def body(self, message: Message, now: int) -> bytes:
        created = utc_text_with_milliseconds(message.created_at)
        head = f'{{"id":"{message.event_id}","type":"{message.type}","timestamp":"{created}"'
        return b'%s,"data":%s}' % (head.encode(), message.data)

    def body_schema(self, event_type: str, data: Schema) -> Schema:
        return envelope.object_of(
            id=envelope.event_id(),
            type=envelope.event_type(event_type),
            timestamp=envelope.created_at(),
            data=data,
        )

    def judge(self, failures: int, status: int | None, retry_after: str, now: float) -> Verdict:
        asked = requested_wait(retry_after, now)
        wait = super().judge(failures, status, retry_after, now).retry_in
        if wait is not None:
            wait = max(wait * random.uniform(1, 1 + JITTER), asked)
        pause = ZERO
        if status is not None and status in MIN_PAUSE:
            pause = min(max(asked, MIN_PAUSE[status]), MAX_PAUSE)
        return Verdict(wait, pause, disable=status == 410)
