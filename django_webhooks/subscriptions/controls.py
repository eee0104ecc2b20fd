"""Stopping and restarting a subscription's push queue. Nothing here deletes an event."""

from django_webhooks import signals
from django_webhooks.models import (
    AT_ONCE,
    Delivery,
    Endpoint,
    Status,
    Subscription,
    clock,
    database,
)
from django_webhooks.subscriptions.locking import changing


def pause(subscription: Subscription) -> None:
    with changing(subscription) as endpoint:
        endpoint.paused_at = endpoint.paused_at or clock.now()


def resume(subscription: Subscription) -> None:
    with changing(subscription) as endpoint:
        if endpoint.paused_at and endpoint.failing_since:
            # Time spent paused is no part of an outage.
            endpoint.failing_since += clock.now() - endpoint.paused_at
        endpoint.paused_at = None


def reactivate(subscription: Subscription) -> None:
    """Lifts a disabling and zeroes the failure count. What is queued goes out."""
    with changing(subscription) as endpoint:
        _reactivate(subscription, endpoint)


def clear_queue(subscription: Subscription) -> int:
    """Reactivates, and spares the server the backlog. Returns how many deliveries left the queue.

    They can still be polled and resent.
    """
    with changing(subscription) as endpoint:
        _reactivate(subscription, endpoint)
        return subscription.deliveries.all().dequeue(Status.CLEARED)


def reactivate_and_resend(subscription: Subscription) -> int:
    """Reactivates, and pushes what has reached the consumer by neither path. Returns how many."""
    with changing(subscription) as endpoint:
        subscription.require_push()
        _reactivate(subscription, endpoint)
        deliveries = Delivery.objects.filter(subscription=subscription)
        deliveries.reached().exclude(due_at=AT_ONCE).dequeue(Status.CLEARED)
        return deliveries.unreached().requeue(subscription.mode, clock.database_now())


def _reactivate(subscription: Subscription, endpoint: Endpoint) -> None:
    def announce() -> None:
        signals.subscription_reactivated.send_robust(Subscription, subscription=subscription)

    if endpoint.disabled_at:
        database.on_commit(announce)
    endpoint.disabled_at, endpoint.disabled_reason = None, ""
    endpoint.failure_count, endpoint.failing_since = 0, None
    endpoint.resume_at = None
