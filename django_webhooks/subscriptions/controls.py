"""Stopping and restarting a subscription's push queue. Nothing here deletes an event."""

from django_webhooks import signals
from django_webhooks.models import Endpoint, Subscription, clock, database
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


def lift_disabling(subscription: Subscription, endpoint: Endpoint) -> None:
    def announce() -> None:
        signals.subscription_reactivated.send_robust(Subscription, subscription=subscription)

    if endpoint.disabled_at:
        database.on_commit(announce)
    if endpoint.disabled_at or endpoint.failure_count:
        endpoint.reset_health()
    endpoint.disabled_at, endpoint.disabled_reason = None, ""
    endpoint.failing_since = endpoint.resume_at = None
