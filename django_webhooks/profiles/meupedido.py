"""The MeuPedido contract: Open Delivery's event envelope, pushed and signed."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import cached_property

from django.utils.translation import gettext_lazy as _

from django_webhooks.profiles.base import ZERO, Message, check_brand
from django_webhooks.profiles.order_events import OrderEvents
from django_webhooks.profiles.signing import SignatureScheme


@dataclass(frozen=True, kw_only=True)
class MeuPedido(OrderEvents):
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

    label = _("Order events")
    description = _("For a point of sale or an ERP: Open Delivery events, by webhook or polling.")
    exhausted_state = "WEBHOOK_FAILED"
    rotates_with_url = True

    def __post_init__(self) -> None:
        super().__post_init__()
        check_brand(self.brand)

    @property
    def signature_header(self) -> str:
        return f"X-{self.brand}-Signature"

    @cached_property
    def signature_scheme(self) -> SignatureScheme:
        return SignatureScheme(
            header=self.signature_header,
            timestamp_header=f"X-{self.brand}-Timestamp",
            id_header=f"X-{self.brand}-Event-Id",
        )

    def headers(
        self, message: Message, body: bytes, secrets: Sequence[str], now: int
    ) -> dict[str, str]:
        headers = super().headers(message, body, secrets, now)
        headers[f"X-{self.brand}-Event-Type"] = message.type
        return headers
