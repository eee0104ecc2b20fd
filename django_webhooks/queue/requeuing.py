"""Taking stored deliveries off the push queue, and putting them back.

The caller holds their endpoint's lock, so no worker records them meanwhile.
"""

from datetime import datetime

from django.db.models import Case, F, Value, When

from django_webhooks.models import AT_ONCE, Mode, Offer, Status
from django_webhooks.models.delivery import DeliveryQuerySet


def dequeue(deliveries: DeliveryQuerySet, status: Status) -> int:
    """Leaves those that are queued to polling. One that the consumer has says how it got there."""
    outcome = Case(
        When(delivered_at__isnull=False, then=Value(Status.DELIVERED.value)),
        When(acknowledged_at__isnull=False, then=Value(Status.POLLING.value)),
        default=Value(status.value),
    )
    return deliveries.queued().update(status=outcome, due_at=None, offer=_offer_if_any(Offer.OPEN))


def requeue(deliveries: DeliveryQuerySet, mode: str, due_at: datetime | F) -> int:
    """Starts a new round of attempts."""
    offer = _offer_if_any(Offer.STANDBY if mode == Mode.WEBHOOK else Offer.OPEN)
    return deliveries.update(status=Status.PENDING, due_at=due_at, failures=0, offer=offer)


def restore_order(deliveries: DeliveryQuerySet) -> None:
    """Those that wait for a retry go back to their first place in the queue."""
    _retrying(deliveries).update(due_at=F("created_at"))


def restart_retries(deliveries: DeliveryQuerySet) -> None:
    """The same, with a new round of attempts."""
    _retrying(deliveries).update(due_at=F("created_at"), failures=0)


def _retrying(deliveries: DeliveryQuerySet) -> DeliveryQuerySet:
    return deliveries.filter(due_at__gt=AT_ONCE, failures__gt=0)


def _offer_if_any(offer: Offer) -> Case:
    return Case(When(offer__isnull=False, then=offer.value), default=None)
