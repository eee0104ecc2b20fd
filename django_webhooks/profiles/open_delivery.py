"""Open Delivery's own webhook, `/v1/newEvent`."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import quote
from uuid import UUID, uuid5

from django.utils.translation import gettext_lazy as _

from django_webhooks.profiles.base import Message
from django_webhooks.profiles.order_events import CANCELLATION_CODES, OrderEvents
from django_webhooks.profiles.signing import SignatureScheme

__all__ = ["CANCELLATION_CODES", "OpenDelivery"]


@dataclass(frozen=True, kw_only=True)
class OpenDelivery(OrderEvents):
    app_id: str | UUID
    # The specification leaves the timeout and the retries to the sender.
    timeout: timedelta = timedelta(seconds=10)
    retry_delays: Sequence[timedelta] = tuple(
        timedelta(seconds=seconds) for seconds in (5, 10, 20, 60, 300, 900)
    )
    disable_after: timedelta | None = timedelta(days=5)

    label = _("Open Delivery")
    description = _("Order events for a point of sale that implements /v1/newEvent.")
    signature_scheme = SignatureScheme(header="X-App-Signature", signs=())
    signs_with_client_secret = True
    header_meanings = {
        "X-App-Id": _("Identifies this application."),
        "X-App-MerchantId": _("Identifies the merchant. It is the same in all of its events."),
    }

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            object.__setattr__(self, "app_id", UUID(str(self.app_id).strip()))
        except ValueError:
            raise ValueError(f"app_id must be a UUID, not {self.app_id!r}.") from None

    def merchant_id(self, message: Message) -> str:
        """The id that the receiver gave the merchant, or else a stable one for the tenant."""
        given = str(message.metadata.get("merchant_id") or "").strip()
        return quote(given, safe="/:") or str(uuid5(UUID(str(self.app_id)), message.tenant))

    def headers(
        self, message: Message, body: bytes, secrets: Sequence[str], now: int
    ) -> dict[str, str]:
        headers = super().headers(message, body, secrets, now)
        headers["X-App-Id"] = str(self.app_id)
        headers["X-App-MerchantId"] = self.merchant_id(message)
        return headers
