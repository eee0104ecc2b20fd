"""What polling offers a subscription, and acknowledging it."""

import heapq
import logging
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from django_webhooks import registry
from django_webhooks.models import Delivery, Endpoint, Mode, Offer, Subscription, clock, database

PAGE_EVENTS = 100
PAGE_BYTES = 4 * 1024 * 1024
MAX_SCAN = 1000

logger = logging.getLogger("django_webhooks")


class Offered(NamedTuple):
    delivery_pk: int
    type: str
    size: int


def poll(subscription: Subscription, types: Iterable[str] | None = None) -> list[bytes]:
    """The oldest events on offer, each as the body that a webhook would send.

    With `types`, the events of other types that this page passes over are acknowledged.
    """
    if types is None:
        return _bodies(subscription, _fill_page(_oldest(subscription, PAGE_EVENTS)))
    wanted = {_clean_type(subscription, name) for name in set(types)}
    if not wanted:
        raise ValueError("An empty filter would acknowledge everything. Pass None for no filter.")
    scanned = _oldest(subscription, MAX_SCAN)
    page = _fill_page(item for item in scanned if item.type.lower() in wanted)
    bodies = _bodies(subscription, page)
    # An empty page has passed over the whole scan, so the next poll starts beyond it.
    passed = scanned[: scanned.index(page[-1])] if page else scanned
    if unwanted := [item.delivery_pk for item in passed if item.type.lower() not in wanted]:
        _end_offers(subscription, Delivery.objects.filter(pk__in=unwanted))
    return bodies


def acknowledge(subscription: Subscription, event_ids: Collection[UUID]) -> int:
    """Ends the offer of these events, and returns how many had one. A push still goes out."""
    own = Delivery.objects.filter(subscription=subscription, event_id__in=event_ids)
    return _end_offers(subscription, own)


def _end_offers(subscription: Subscription, deliveries: QuerySet[Delivery]) -> int:
    with database.atomic():
        Endpoint.objects.lock([subscription.pk])
        # Asking SQL for a non-null offer would tempt the planner to walk the whole backlog.
        offered = [pk for pk, offer in deliveries.values_list("pk", "offer") if offer]
        return Delivery.objects.filter(pk__in=offered).update(
            offer=None, acknowledged_at=clock.now()
        )


def _clean_type(subscription: Subscription, text: str) -> str:
    """A typo must be refused: it would acknowledge the very events that were meant."""
    name = text.strip()
    declared = registry.find(name)
    if declared and declared.is_carried_by(subscription.profile):
        return name.lower()
    # Clients of a profile with a fixed catalogue also ask for types that this host never emits.
    if not subscription.get_profile().accepts_any_data:
        with suppress(ValueError):
            subscription.get_profile().check_type(name.upper())
            return name.upper().lower()
    message = _("This profile has no event type like %s.") % ascii(name[:100])
    raise ValidationError(message, code="unknown_type")


def _oldest(subscription: Subscription, limit: int) -> list[Offered]:
    counts_on_push = subscription.mode == Mode.WEBHOOK and not subscription.endpoint.is_stopped
    offers = [Offer.OPEN] if counts_on_push else [Offer.STANDBY, Offer.OPEN]
    merged = heapq.merge(*(_oldest_with(subscription, offer, limit) for offer in offers))
    # In this order, a delivery that opens between the two queries is in both rather than neither.
    return list(islice(dict.fromkeys(merged), limit))


def _oldest_with(subscription: Subscription, offer: Offer, limit: int) -> list[Offered]:
    # Each planner has a spelling that makes it read the subscription's whole history: PostgreSQL
    # may take an equality's order from the primary key, and MariaDB does not seek to a range.
    is_postgresql = database.connection().vendor == "postgresql"
    having = Q(offer__range=(offer, offer)) if is_postgresql else Q(offer=offer)
    deliveries = Delivery.objects.filter(having, subscription=subscription).order_by("offer", "pk")
    rows = deliveries.values_list("pk", "event__type", "event__size")[:limit]
    return [Offered(*row) for row in rows]


def _fill_page(candidates: Iterable[Offered]) -> list[Offered]:
    page: list[Offered] = []
    size = 0
    for item in islice(candidates, PAGE_EVENTS):
        size += item.size
        if page and size > PAGE_BYTES:
            break
        page.append(item)
    return page


def _bodies(subscription: Subscription, page: Sequence[Offered]) -> list[bytes]:
    deliveries = (
        Delivery.objects.filter(pk__in=[item.delivery_pk for item in page])
        .select_related("event")
        .only("uuid", "event__type", "event__payload")
        .order_by("pk")
    )
    profile, now = subscription.get_profile(), int(time.time())
    bodies = []
    for delivery in deliveries:
        try:
            bodies.append(profile.body(delivery.message, now))
        except Exception:
            # Stored under another profile. It stays on offer, and must not block the others.
            logger.exception("Delivery %s does not fit profile %r", delivery, subscription.profile)
    return bodies
