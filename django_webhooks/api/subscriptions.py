"""Subscriptions, and all that can be done to one."""

from collections.abc import Callable
from typing import Any, cast

from django.db.models import QuerySet
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from django_webhooks import deliveries, subscriptions
from django_webhooks.api import bodies, resources
from django_webhooks.api.base import Endpoints, Handler, operation
from django_webhooks.api.filters import TenantFilters
from django_webhooks.api.tenancy import owner
from django_webhooks.models import Subscription

CHANGE = "change_subscription"


def verb(path: str) -> Callable[[Handler], Handler]:
    route = action(detail=True, methods=["post"], url_path=path, url_name=path)
    return cast("Callable[[Handler], Handler]", route)


class SubscriptionEndpoints(Endpoints):
    title = "subscriptions"
    filterset_class = TenantFilters

    def get_queryset(self) -> QuerySet[Subscription]:
        return self.scope.subscriptions().select_related("tenant", "endpoint")

    @operation("view_subscription", returns=resources.WebhookSubscription)
    def list(self, request: Request, **path: str) -> Response:
        """List subscriptions."""
        return self.page()

    @operation("view_subscription", returns=resources.WebhookSubscription)
    def retrieve(self, request: Request, **path: str) -> Response:
        """Read a subscription."""
        return self.answer(self.get_object())

    @operation(
        "add_subscription",
        takes=bodies.WebhookNewSubscription,
        returns=resources.WebhookCreatedSubscription,
        status=201,
    )
    def create(self, request: Request, **path: str) -> Response:
        """Create a subscription.

        Keep `secret` and `client_secret`: no later response has them.
        """
        options = self.read_body()
        tenant = owner(request.user, options.pop("tenant", None))
        made = subscriptions.subscribe(tenant=tenant, self_service=True, **options)
        self.history.created(made.subscription)
        return self._show(made.subscription, secret=made.secret, client_secret=made.client_secret)

    @operation(
        CHANGE,
        takes=bodies.WebhookSubscriptionChanges,
        returns=resources.WebhookChangedSubscription,
    )
    def partial_update(self, request: Request, **path: str) -> Response:
        """Change a subscription.

        In a profile that ties the secret to the URL, sending `url` replaces the secret at once,
        even if the URL is the same.
        """
        subscription, changes = self._target()
        changed = subscriptions.update(subscription, **changes)
        self.history.changed(subscription, changes, changed)
        return self._show(
            subscription, secret=changed.secret, dropped_headers=changed.dropped_headers
        )

    @operation("delete_subscription", status=204)
    def destroy(self, request: Request, **path: str) -> Response:
        """Delete a subscription.

        Nothing more is sent, and its polling tokens stop working.
        """
        subscription = self._subject()
        subscriptions.delete(subscription)
        self.history.deleted(subscription)
        return Response(status=204)

    @verb("pause")
    @operation(CHANGE, returns=resources.WebhookSubscription)
    def pause(self, request: Request, **path: str) -> Response:
        """Pause.

        Events are still stored, and go out on resuming.
        """
        subscription = self._subject()
        subscriptions.pause(subscription)
        self.history.paused(subscription)
        return self.answer(subscription)

    @verb("resume")
    @operation(CHANGE, returns=resources.WebhookSubscription)
    def resume(self, request: Request, **path: str) -> Response:
        """Resume."""
        subscription = self._subject()
        subscriptions.resume(subscription)
        self.history.resumed(subscription)
        return self.answer(subscription)

    @verb("reactivate")
    @operation(CHANGE, returns=resources.WebhookSubscription)
    def reactivate(self, request: Request, **path: str) -> Response:
        """Reactivate.

        Lifts a disabling and zeroes the failure count. What is queued goes out.
        """
        subscription = self._subject()
        subscriptions.reactivate(subscription)
        self.history.reactivated(subscription)
        return self.answer(subscription)

    @verb("clear-queue")
    @operation(CHANGE, returns=resources.WebhookCount)
    def clear_queue(self, request: Request, **path: str) -> Response:
        """Clear the queue.

        Reactivates, and takes the backlog off the push queue. It can still be polled and resent.
        """
        subscription = self._subject()
        count = subscriptions.clear_queue(subscription)
        self.history.cleared_queue(subscription, count)
        return self.answer({"count": count})

    @verb("reactivate-and-resend")
    @operation(CHANGE, "resend_delivery", returns=resources.WebhookCount)
    def reactivate_and_resend(self, request: Request, **path: str) -> Response:
        """Reactivate and resend.

        Pushes all that has been neither delivered nor acknowledged.
        """
        subscription = self._subject()
        count = subscriptions.reactivate_and_resend(subscription)
        self.history.reactivated_and_resent(subscription, count)
        return self.answer({"count": count})

    @verb("resend-failed")
    @operation(
        "resend_delivery",
        takes=bodies.WebhookTimeRange,
        returns=resources.WebhookResend,
        status=202,
    )
    def resend_failed(self, request: Request, **path: str) -> Response:
        """Resend all that failed in a time range.

        It runs in the background. Read its progress under `resends/`.
        """
        subscription, time_range = self._target()
        job = deliveries.resend_failed(subscription, **time_range)
        self.history.resent_failed(job)
        return self.answer(job)

    @verb("test")
    @operation(
        CHANGE,
        returns=resources.WebhookDelivery,
        status=202,
        refusals={429: f"More than {deliveries.TEST_EVENTS_PER_MINUTE} test events in a minute."},
    )
    def test(self, request: Request, **path: str) -> Response:
        """Send a test event.

        It gets one attempt, which leaves the subscription's health alone.
        """
        subscription = self._subject()
        delivery = deliveries.send_test(subscription)
        self.history.sent_test(subscription)
        return self.answer(delivery)

    @verb("rotate-secret")
    @operation(CHANGE, takes=bodies.WebhookRotation, returns=resources.WebhookSecret)
    def rotate_secret(self, request: Request, **path: str) -> Response:
        """Rotate the secret.

        Where the secret is the tenant's, it changes for all of `subscriptions`.
        """
        subscription, options = self._target()
        secret = subscriptions.rotate_secret(subscription, **options)
        self.history.rotated_secret(subscription)
        return self._show_secret(subscription, secret)

    @verb("reveal-secret")
    @operation("reveal_secret", returns=resources.WebhookSecret)
    def reveal_secret(self, request: Request, **path: str) -> Response:
        """Reveal the tenant's secret.

        Only for profiles in which a tenant has one secret. The history records who asked.
        """
        subscription = self._subject()
        secret = subscriptions.reveal_secret(subscription)
        self.history.revealed_secret(subscription)
        return self._show_secret(subscription, secret)

    @verb("rotate-credentials")
    @operation(CHANGE, returns=resources.WebhookCredentials)
    def rotate_credentials(self, request: Request, **path: str) -> Response:
        """Rotate the polling credentials.

        Tokens issued under the old ones stop working.
        """
        subscription = self._subject()
        credentials = subscriptions.rotate_credentials(subscription)
        self.history.rotated_credentials(subscription)
        return self.answer(credentials)

    def _target(self) -> tuple[Subscription, dict[str, Any]]:
        return self.get_object(), self.read_body()

    def _subject(self) -> Subscription:
        return self._target()[0]

    def _show(self, subscription: Subscription, **outcome: object) -> Response:
        shown = resources.WebhookSubscription(subscription).data
        return Response({**shown, **outcome}, self.operation.status)

    def _show_secret(self, subscription: Subscription, secret: str) -> Response:
        sharing = subscriptions.sharing_secret(subscription).order_by("pk")
        return self.answer(
            {"secret": secret, "subscriptions": sharing.values_list("pk", flat=True)}
        )
