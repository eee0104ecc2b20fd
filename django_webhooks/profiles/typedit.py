"""The Typedit contract: one secret per tenant, and a `t=…,v1=…` signature."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from django.utils.translation import gettext_lazy as _

from django_webhooks.profiles import envelope
from django_webhooks.profiles.base import Message, Profile, check_brand, utc_text
from django_webhooks.profiles.envelope import Schema
from django_webhooks.profiles.signing import SignatureScheme


@dataclass(frozen=True, kw_only=True)
class Typedit(Profile):
    brand: str = "Typedit"
    timeout: timedelta = timedelta(seconds=30)
    retry_delays: Sequence[timedelta] = (
        timedelta(seconds=30),
        timedelta(minutes=5),
        timedelta(minutes=30),
        timedelta(hours=2),
        timedelta(hours=8),
    )

    label = _("Editorial events")
    description = _("For a CMS, a paywall or a BI tool. One secret signs for the whole account.")
    exhausted_state = "indelivered"
    polling = False
    secret_per_tenant = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_brand(self.brand)

    @property
    def signature_header(self) -> str:
        return f"X-{self.brand}-Signature"

    @cached_property
    def signature_scheme(self) -> SignatureScheme:
        return SignatureScheme(
            header=self.signature_header, timestamp_label="t=", label="v1=", separator=","
        )

    def body(self, message: Message, now: int) -> bytes:
        head = f'{{"event":"{message.type}","delivered_at":"{utc_text(now)}"'
        return b'%s,"data":%s}' % (head.encode(), message.data)

    def body_schema(self, event_type: str, data: Schema) -> Schema:
        return envelope.object_of(
            event=envelope.event_type(event_type),
            delivered_at=envelope.sent_at(),
            data=data,
        )

    def headers(
        self, message: Message, body: bytes, secrets: Sequence[str], now: int
    ) -> dict[str, str]:
        headers = super().headers(message, body, secrets, now)
        headers[f"X-{self.brand}-Event"] = message.type
        headers[f"X-{self.brand}-Delivery"] = message.delivery_id
        return headers
