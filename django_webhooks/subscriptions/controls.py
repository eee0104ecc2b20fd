"""Stopping and restarting a subscription's push queue. Nothing here deletes an event."""

from django_webhooks import signals
from django_webhooks.models import Endpoint, Status, Subscription, clock, database
from django_webhooks.queue import requeuing
from django_webhooks.subscriptions.locking import changing


def pause(subscription: Subscription) -> None:
    with changing(subscription) as endpoint:
        endpoint.paused_at = endpoint.paused_at or clock.now()


def resume(subscription: Subscription) -> None:
    with changing(subscription) as endpoint:
        if endpoint.paused_at and endpoint.failing_since:
            # Time spent paused does not count towards disabling.
            endpoint.failing_since += clock.now() - endpoint.paused_at
        endpoint.paused_at = None


def reactivate(subscription: Subscription) -> None:
    """Lifts a disabling and zeroes the failure count. What is queued goes out."""
    with changing(subscription) as endpoint:
        lift_disabling(subscription, endpoint)


def clear_queue(subscription: Subscription) -> int:
    """Reactivates, and takes the backlog off the push queue. Returns how many deliveries left it.

    All that is missing counts as dismissed from then on, but can still be polled and resent. A
    request that is already in flight may still arrive.
    """
    with changing(subscription) as endpoint:
        lift_disabling(subscription, endpoint)
        subscription.cleared_at = clock.database_now()
        subscription.bulk_resends.filter(finished_at=None).update(finished_at=clock.now())
        return requeuing.dequeue(subscription.deliveries.all(), Status.CLEARED)


def lift_disabling(subscription: Subscription, endpoint: Endpoint) -> None:
    def announce() -> None:
        signals.subscription_reactivated.send_robust(Subscription, subscription=subscription)

    if endpoint.disabled_at:
        database.on_commit(announce)
    if endpoint.disabled_at or endpoint.failure_count:
        endpoint.reset_health()
    endpoint.disabled_at, endpoint.disabled_reason = None, ""
    endpoint.failing_since = endpoint.resume_at = None
