"""Taking stored deliveries off the push queue, and putting them back.

The caller holds their endpoint's lock, so no worker records them meanwhile.
"""

from datetime import datetime
from typing import Any

from django.db.models import Case, F, Value, When

from django_webhooks.models import AT_ONCE, Delivery, Mode, Offer, Status, database
from django_webhooks.models.delivery import DeliveryQuerySet

BATCH = 1000


def update(deliveries: DeliveryQuerySet, **changes: Any) -> int:
    """Changes these rows and locks no others."""
    if database.connection().vendor != "mysql":
        return deliveries.update(**changes)
    # InnoDB also locks the first row past a range of an index. That is another subscription's,
    # and a worker that records it would wait for this transaction.
    keys = list(deliveries.values_list("pk", flat=True))
    batches = (keys[start : start + BATCH] for start in range(0, len(keys), BATCH))
    return sum(Delivery.objects.filter(pk__in=batch).update(**changes) for batch in batches)


def dequeue(deliveries: DeliveryQuerySet, status: Status) -> int:
    """Leaves those that are queued to polling. One that the consumer has says how it got there."""
    outcome = Case(
        When(delivered_at__isnull=False, then=Value(Status.DELIVERED.value)),
        When(acknowledged_at__isnull=False, then=Value(Status.POLLING.value)),
        default=Value(status.value),
    )
    return update(deliveries.queued(), status=outcome, due_at=None, offer=_offer_if_any(Offer.OPEN))


def requeue(deliveries: DeliveryQuerySet, mode: str, due_at: datetime | F) -> int:
    """Starts a new round of attempts."""
    offer = _offer_if_any(Offer.STANDBY if mode == Mode.WEBHOOK else Offer.OPEN)
    return update(deliveries, status=Status.PENDING, due_at=due_at, failures=0, offer=offer)


def restore_order(deliveries: DeliveryQuerySet) -> None:
    """Those that wait for a retry go back to their first place in the queue."""
    update(_retrying(deliveries), due_at=F("created_at"))


def restart_retries(deliveries: DeliveryQuerySet) -> None:
    """The same, with a new round of attempts."""
    update(_retrying(deliveries), due_at=F("created_at"), failures=0)


def _retrying(deliveries: DeliveryQuerySet) -> DeliveryQuerySet:
    return deliveries.filter(due_at__gt=AT_ONCE, failures__gt=0)


def _offer_if_any(offer: Offer) -> Case:
    return Case(When(offer__isnull=False, then=offer.value), default=None)
