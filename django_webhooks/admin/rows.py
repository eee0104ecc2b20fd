"""Loads what a table of deliveries shows, in the same few queries however long it is."""

from collections.abc import Iterable

from django.db.models import Prefetch, prefetch_related_objects

from django_webhooks.models import Attempt, Delivery, Event, Subscription, clock


def load_rows(deliveries: Iterable[Delivery]) -> list[Delivery]:
    # Joins would give the planner ways to do other than walk one index and stop at a page.
    rows = list(deliveries)
    attempts = Attempt.objects.only("delivery", "reason", "status_code").newest_first()
    prefetch_related_objects(
        rows,
        Prefetch("event", Event.objects.only("type", "reference")),
        Prefetch("subscription", Subscription.objects.select_related("endpoint")),
        Prefetch("attempts", attempts, to_attr="latest_attempts"),
    )
    return rows


def is_draining(subscription: Subscription) -> bool:
    """Whether something is being sent right now, so that a page is worth refreshing."""
    due = subscription.deliveries.filter(due_at__lte=clock.database_now()).order_by("due_at")
    return not subscription.endpoint.is_stopped and bool(due.values_list("due_at")[:1])
