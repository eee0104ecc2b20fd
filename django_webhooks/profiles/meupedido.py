"""The MeuPedido contract: Open Delivery's event envelope, pushed and signed."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from uuid import UUID

from django_webhooks.encoding import encode
from django_webhooks.profiles import open_delivery
from django_webhooks.profiles.base import ZERO, Claim, Message, Profile, check_brand, utc_text
from django_webhooks.profiles.signing import read_header, sign, text_key


@dataclass(frozen=True, kw_only=True)
class MeuPedido(Profile):
    brand: str = "MeuPedido"
    timeout: timedelta = timedelta(seconds=10)
    retry_delays: Sequence[timedelta] = (
        timedelta(seconds=5),
        timedelta(seconds=10),
        timedelta(seconds=20),
    )
    disable_after_failures: int | None = 20
    # Twenty failures can take seconds, so the warning cannot wait.
    warn_after: timedelta = ZERO

    exhausted_state = "WEBHOOK_FAILED"
    rotates_with_url = True
    accepts_any_data = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_brand(self.brand)

    @property
    def signature_header(self) -> str:
        return f"X-{self.brand}-Signature"

    def check_type(self, name: str) -> None:
        open_delivery.check_type(name)

    def check(self, event_type: str, data: Mapping[str, Any]) -> None:
        open_delivery.check(event_type, data)

    def data_schema(self, event_type: str) -> dict[str, Any]:
        return open_delivery.schema(event_type)

    def test_event(self) -> tuple[str, dict[str, Any]]:
        # A type that asks nothing of the merchant, about an order that cannot exist.
        order_id = str(UUID(int=0))
        return "CONCLUDED", {"orderId": order_id, "orderURL": f"https://test.invalid/{order_id}"}

    def body(self, message: Message, now: int) -> bytes:
        data = json.loads(message.data.decode())
        envelope = {
            "eventId": message.event_id,
            "eventType": message.type,
            "orderId": data["orderId"],
            "orderURL": data["orderURL"],
            "createdAt": utc_text(message.created_at),
            **open_delivery.optional_members(message.type, data),
        }
        return encode(envelope).encode()

    def headers(
        self, message: Message, body: bytes, secrets: Sequence[str], now: int
    ) -> dict[str, str]:
        return {
            "Content-Type": "application/json",
            self.signature_header: _signature(secrets[0], str(now), body),
            f"X-{self.brand}-Timestamp": str(now),
            f"X-{self.brand}-Event-Id": message.event_id,
            f"X-{self.brand}-Event-Type": message.type,
        }

    def claim(self, body: bytes, headers: Mapping[str, str], secret: str) -> Claim:
        signature = read_header(headers, self.signature_header)
        timestamp = read_header(headers, f"X-{self.brand}-Timestamp")
        return Claim(timestamp, [signature.lower()], _signature(secret, timestamp, body))


def _signature(secret: str, timestamp: str, body: bytes) -> str:
    return sign(text_key(secret), timestamp, body).hex()
