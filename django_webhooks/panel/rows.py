"""Loads what a table of deliveries shows, in the same few queries however long it is."""

from collections.abc import Iterable

from django.db.models import Prefetch, prefetch_related_objects

from django_webhooks.models import Attempt, Delivery, Event, Subscription, clock

REFRESH_SECONDS, SLOW_REFRESH_SECONDS = 2, 15


def load_rows(deliveries: Iterable[Delivery]) -> list[Delivery]:
    # No joins, so that the database walks one index and stops after a page of rows.
    rows = list(deliveries)
    attempts = Attempt.objects.only("delivery", "reason", "status_code").newest_first()
    prefetch_related_objects(
        rows,
        Prefetch("event", Event.objects.only("type", "reference", "subject")),
        Prefetch("subscription", Subscription.objects.select_related("endpoint")),
        Prefetch("attempts", attempts, to_attr="latest_attempts"),
    )
    return rows


def seconds_to_refresh(deliveries: Iterable[Delivery]) -> int:
    """How soon a page that shows these may have news. Zero if no attempt is coming."""
    coming = [moment for delivery in deliveries if (moment := delivery.next_attempt_at)]
    if not coming:
        return 0
    wait = int((min(coming) - clock.now()).total_seconds())
    return min(max(wait, REFRESH_SECONDS), SLOW_REFRESH_SECONDS)
