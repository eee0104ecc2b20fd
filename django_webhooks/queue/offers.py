"""What polling offers a subscription, and acknowledging it."""

import heapq
import time
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from itertools import islice
from typing import NamedTuple
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.db.models.functions import Lower
from django.db.models.lookups import In
from django.utils.translation import gettext as _

from django_webhooks import registry
from django_webhooks.logs import log_error
from django_webhooks.models import Delivery, Endpoint, Mode, Offer, Subscription, clock, database

PAGE_EVENTS = 100
PAGE_BYTES = 4 * 1024 * 1024
MAX_SCAN = 1000


class Offered(NamedTuple):
    delivery_pk: int
    type: str
    size: int


def poll(subscription: Subscription, types: Iterable[str] | None = None) -> list[bytes]:
    """The oldest events on offer, each as the body that a webhook would send.

    With `types`, events of other types stay on offer, unless the profile has the page acknowledge
    those that it passes over.
    """
    wanted = None if types is None else {_clean_type(subscription, name) for name in set(types)}
    if wanted == set():
        raise ValueError("An empty filter matches nothing. Pass None for no filter.")
    dismisses = bool(wanted) and subscription.get_profile().poll_acknowledges_other_types
    bodies: list[bytes] = []
    errors: dict[type, Exception] = {}
    size = 0
    after = 0
    while True:
        if dismisses:
            scanned = _oldest(subscription, MAX_SCAN, after, None)
        else:
            scanned = _oldest(subscription, PAGE_EVENTS, after, wanted)
        page = _fill_page(item for item in scanned if not wanted or item.type.lower() in wanted)
        rendered = _render(subscription, page, errors)
        full = False
        for item in page:
            if item.delivery_pk in rendered:
                size += item.size
                full = len(bodies) == PAGE_EVENTS or (bool(bodies) and size > PAGE_BYTES)
                if full:
                    break
                bodies.append(rendered[item.delivery_pk])
            after = item.delivery_pk
        if wanted and dismisses:
            # An empty page has passed over the whole scan, so the next poll starts beyond it.
            passed = [item for item in scanned if item.delivery_pk < after or not (page or bodies)]
            _dismiss(subscription, [item for item in passed if item.type.lower() not in wanted])
        # Events that the profile cannot render stay on offer. Others take their place in the page.
        if full or len(rendered) == len(page):
            break
    for error in errors.values():
        log_error(f"An event of subscription {subscription.pk} does not fit its profile", error)
    return bodies


def acknowledge(subscription: Subscription, event_ids: Collection[UUID]) -> int:
    """Ends the offer of these events, and returns how many had one. A push still goes out."""
    own = Delivery.objects.filter(subscription=subscription, event_id__in=event_ids)
    return _end_offers(subscription, own)


def count(subscription: Subscription, limit: int) -> int:
    """How many events are on offer. It stops at `limit`."""
    return len(_oldest(subscription, limit, 0, None))


def _dismiss(subscription: Subscription, items: Sequence[Offered]) -> None:
    if items:
        pks = [item.delivery_pk for item in items]
        _end_offers(subscription, Delivery.objects.filter(pk__in=pks))


def _end_offers(subscription: Subscription, deliveries: QuerySet[Delivery]) -> int:
    with database.atomic():
        Endpoint.objects.lock([subscription.pk])
        # Asking SQL for a non-null offer would tempt the planner to walk the whole backlog.
        offered = [pk for pk, offer in deliveries.values_list("pk", "offer") if offer]
        return Delivery.objects.filter(pk__in=offered).update(
            offer=None, acknowledged_at=clock.now()
        )


def _clean_type(subscription: Subscription, text: str) -> str:
    """A typo must be refused: it would hide or acknowledge the very events that were meant."""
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


def _oldest(
    subscription: Subscription, limit: int, after: int, types: set[str] | None
) -> list[Offered]:
    counts_on_push = subscription.mode == Mode.WEBHOOK and not subscription.endpoint.is_stopped
    offers = [Offer.OPEN] if counts_on_push else [Offer.STANDBY, Offer.OPEN]
    merged = heapq.merge(
        *(_oldest_with(subscription, offer, limit, after, types) for offer in offers)
    )
    # In this order, a delivery that opens between the two queries is in both rather than neither.
    return list(islice(dict.fromkeys(merged), limit))


def _oldest_with(
    subscription: Subscription, offer: Offer, limit: int, after: int, types: set[str] | None
) -> list[Offered]:
    # Each planner has a spelling that makes it read the subscription's whole history: PostgreSQL
    # may take an equality's order from the primary key, and MariaDB does not seek to a range.
    is_postgresql = database.connection().vendor == "postgresql"
    having = Q(offer__range=(offer, offer)) if is_postgresql else Q(offer=offer)
    deliveries = Delivery.objects.filter(having, subscription=subscription).order_by("offer", "pk")
    if after:
        deliveries = deliveries.filter(pk__gt=after)
    if types:
        deliveries = deliveries.filter(In(Lower("event__type"), sorted(types)))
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


def _render(
    subscription: Subscription, page: Sequence[Offered], errors: dict[type, Exception]
) -> dict[int, bytes]:
    deliveries = Delivery.objects.filter(pk__in=[item.delivery_pk for item in page])
    profile = subscription.get_profile()
    now = int(time.time())
    bodies = {}
    for delivery in deliveries.select_related("event"):
        delivery.subscription = subscription
        delivery.tenant = subscription.tenant
        try:
            bodies[delivery.pk] = profile.body(delivery.message, now)
        except Exception as error:
            errors.setdefault(type(error), error)
    return bodies
