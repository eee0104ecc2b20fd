"""The Typedit contract: one secret per tenant, and a `t=…,v1=…` signature."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from django_webhooks.profiles.base import Claim, Message, Profile, check_brand, utc_text
from django_webhooks.profiles.signing import InvalidSignature, read_header, sign, text_key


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

    exhausted_state = "indelivered"
    polling = False
    secret_per_tenant = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_brand(self.brand)

    @property
    def signature_header(self) -> str:
        return f"X-{self.brand}-Signature"

    def body(self, message: Message, now: int) -> bytes:
        head = f'{{"event":"{message.type}","delivered_at":"{utc_text(now)}"'
        return b'%s,"data":%s}' % (head.encode(), message.data)

    def headers(
        self, message: Message, body: bytes, secrets: Sequence[str], now: int
    ) -> dict[str, str]:
        return {
            "Content-Type": "application/json",
            f"X-{self.brand}-Event": message.type,
            f"X-{self.brand}-Delivery": message.delivery_id,
            self.signature_header: f"t={now},v1={_signature(secrets[0], str(now), body)}",
        }

    def claim(self, body: bytes, headers: Mapping[str, str], secret: str) -> Claim:
        pairs = (
            part.partition("=") for part in read_header(headers, self.signature_header).split(",")
        )
        parts = {name.strip(): value.strip() for name, _, value in pairs}
        if "t" not in parts or "v1" not in parts:
            raise InvalidSignature(f"The {self.signature_header} header is not t=...,v1=...")
        return Claim(parts["t"], [parts["v1"].lower()], _signature(secret, parts["t"], body))


def _signature(secret: str, timestamp: str, body: bytes) -> str:
    return sign(text_key(secret), timestamp, body).hex()
