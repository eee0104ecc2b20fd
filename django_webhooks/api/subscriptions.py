"""Subscriptions, and all that can be done to one."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any, cast

from django.db.models import QuerySet
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from django_webhooks import deliveries, subscriptions
from django_webhooks.access import verbs
from django_webhooks.access.verbs import CHANGE, RESEND
from django_webhooks.api import bodies, resources
from django_webhooks.api.base import Endpoints, Handler, operation
from django_webhooks.list_filters import SubscriptionFilters
from django_webhooks.models import Subscription

NEW_SUBSCRIPTIONS = {
    # The name is reserved and never resolves, so the sample sends nobody's data anywhere.
    "Webhook": {"url": "https://receiver.example/webhooks", "description": "Trying the API"},
    "Polling, where the profile has it": {"mode": "POLLING", "description": "Trying the API"},
}


def verb(path: str) -> Callable[[Handler], Handler]:
    route = action(detail=True, methods=["post"], url_path=path, url_name=path)
    return cast("Callable[[Handler], Handler]", route)


class SubscriptionEndpoints(Endpoints):
    title = "subscriptions"
    filterset_class = SubscriptionFilters

    def get_queryset(self) -> QuerySet[Subscription]:
        return self.actor.subscriptions(self.to_see).select_related("tenant", "endpoint")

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
        other_status=200,
        samples=NEW_SUBSCRIPTIONS,
    )
    def create(self, request: Request, **path: str) -> Response:
        """Create a subscription.

        Keep `secret` and `client_secret`: no later response has them. If the tenant has this
        `external_id` already, the answer is 200, with that subscription and no secrets.
        """
        options, refused = self.read_fields()
        made = verbs.subscribe(self.actor, errors=refused, **options)
        self.tenant_id = made.subscription.tenant_id
        shown = self._show(made.subscription, secret=made.secret, client_secret=made.client_secret)
        shown.status_code = 201 if made.created else 200
        return shown

    @operation(
        CHANGE,
        takes=bodies.WebhookSubscriptionChanges,
        returns=resources.WebhookChangedSubscription,
        samples={"Rename": {"description": "Trying the API"}},
    )
    def partial_update(self, request: Request, **path: str) -> Response:
        """Change a subscription.

        In a profile that ties the secret to the URL, sending `url` replaces the secret at once,
        even if the URL is the same.
        """
        subscription = self.get_object()
        changes, refused = self.read_fields()
        changed = verbs.update(self.actor, subscription, errors=refused, **changes)
        return self._show(
            subscription,
            secret=changed.secret,
            dropped_headers=changed.dropped_headers,
            dropped_credentials=changed.dropped_credentials,
        )

    @operation("delete_subscription", status=204)
    def destroy(self, request: Request, **path: str) -> Response:
        """Delete a subscription.

        Nothing more is sent, and its polling tokens stop working.
        """
        verbs.delete(self.actor, self._subject())
        return Response(status=204)

    @verb("pause")
    @operation(CHANGE, returns=resources.WebhookSubscription)
    def pause(self, request: Request, **path: str) -> Response:
        """Pause.

        Events are still stored, and go out on resuming.
        """
        subscription = self._subject()
        verbs.pause(self.actor, subscription)
        return self.answer(subscription)

    @verb("resume")
    @operation(CHANGE, returns=resources.WebhookSubscription)
    def resume(self, request: Request, **path: str) -> Response:
        """Resume."""
        subscription = self._subject()
        verbs.resume(self.actor, subscription)
        return self.answer(subscription)

    @verb("reactivate")
    @operation(CHANGE, returns=resources.WebhookSubscription)
    def reactivate(self, request: Request, **path: str) -> Response:
        """Reactivate.

        Lifts a disabling and zeroes the failure count. What is queued goes out.
        """
        subscription = self._subject()
        verbs.reactivate(self.actor, subscription)
        return self.answer(subscription)

    @action(detail=True)
    @operation("view_delivery", takes=bodies.WebhookCounted, returns=resources.WebhookBacklog)
    def backlog(self, request: Request, **path: str) -> Response:
        """Count what clearing the queue would dismiss."""
        subscription, options = self._target()
        return self.answer(subscriptions.backlog(subscription, **options))

    @verb("clear-queue")
    @operation(
        CHANGE,
        takes=bodies.WebhookConfirmed,
        returns=resources.WebhookCount,
        samples={"All that there is now": {"as_of": None}},
    )
    def clear_queue(self, request: Request, **path: str) -> Response:
        """Clear the queue.

        Reactivates, and dismisses what `backlog/` counts. That can still be polled and resent.
        It ends the bulk resends that are under way.
        """
        subscription, options = self._target()
        return self.answer({"count": verbs.clear_queue(self.actor, subscription, **options)})

    @action(detail=True)
    @operation("view_delivery", takes=bodies.WebhookMissingQuery, returns=resources.WebhookMissing)
    def missing(self, request: Request, **path: str) -> Response:
        """Count what is missing.

        These reached the consumer by neither push nor polling, and are exhausted, cleared, on a
        paused or disabled URL, or waiting for a retry.
        """
        subscription, options = self._target()
        return self.answer(deliveries.missing(subscription, **options))

    @verb("resend-failed")
    @operation(
        RESEND,
        takes=bodies.WebhookRecovery,
        returns=resources.WebhookResendWithProgress,
        status=202,
        samples={"All that is missing": {"dismissed": False, "reactivate": False}},
    )
    def resend_failed(self, request: Request, **path: str) -> Response:
        """Resend what is missing.

        It sends what `missing/` counts, in the background. Follow it under `resends/`.
        `reactivate` also needs the permission `change_subscription`.
        """
        subscription, options = self._target()
        return self.answer(verbs.resend_failed(self.actor, subscription, **options))

    @verb("reactivate-and-resend")
    @operation(CHANGE, RESEND, returns=resources.WebhookRecovered)
    def reactivate_and_resend(self, request: Request, **path: str) -> Response:
        """Reactivate and resend.

        The same as `resend-failed/` with `reactivate` and no range.
        """
        job = verbs.resend_failed(self.actor, self._subject(), reactivate=True)
        return self.answer({"count": job.total, "resend": job.pk})

    @action(detail=True, url_path="past-events", url_name="past-events")
    @operation("view_delivery", takes=bodies.WebhookRange, returns=resources.WebhookPastEvents)
    def past_events(self, request: Request, **path: str) -> Response:
        """Count past events.

        These are stored, the subscription would take them now, and it has no delivery for them.
        """
        subscription, options = self._target()
        return self.answer(deliveries.past_events(subscription, **options))

    @verb("backfill")
    @operation(
        RESEND,
        takes=bodies.WebhookBackfill,
        returns=resources.WebhookResendWithProgress,
        status=202,
        samples={"All that is stored": {"since": None}},
    )
    def backfill(self, request: Request, **path: str) -> Response:
        """Send past events.

        It sends what `past-events/` counts, oldest first, in the background. Follow it under
        `resends/`. Asking twice sends nothing twice.
        """
        subscription, options = self._target()
        return self.answer(verbs.backfill(self.actor, subscription, **options))

    @verb("test")
    @operation(
        CHANGE,
        takes=bodies.WebhookTestEvent,
        returns=resources.WebhookDelivery,
        samples={"The profile's own test event": {"type": ""}},
        status=202,
        refusals={429: f"More than {deliveries.TEST_EVENTS_PER_MINUTE} test events in a minute."},
    )
    def test(self, request: Request, **path: str) -> Response:
        """Send a test event.

        It gets one attempt, and its failure does not count against the subscription.
        """
        subscription, options = self._target()
        return self.answer(verbs.send_test(self.actor, subscription, **options))

    @verb("rotate-secret")
    @operation(
        CHANGE,
        takes=bodies.WebhookRotation,
        returns=resources.WebhookSecret,
        samples={"With the profile's overlap": {"revoke": False}},
    )
    def rotate_secret(self, request: Request, **path: str) -> Response:
        """Rotate the secret.

        Where the secret is the tenant's, it changes for all of `subscriptions`.
        """
        subscription, options = self._target()
        secret = verbs.rotate_secret(self.actor, subscription, **options)
        return self._show_secret(subscription, secret)

    @verb("reveal-secret")
    @operation("reveal_secret", returns=resources.WebhookSecret)
    def reveal_secret(self, request: Request, **path: str) -> Response:
        """Reveal the tenant's secret.

        Only for profiles in which a tenant has one secret. The history records who asked.
        """
        subscription = self._subject()
        secret = verbs.reveal_secret(self.actor, subscription)
        return self._show_secret(subscription, secret)

    @verb("rotate-credentials")
    @operation(CHANGE, returns=resources.WebhookCredentials)
    def rotate_credentials(self, request: Request, **path: str) -> Response:
        """Rotate the polling credentials.

        Tokens issued under the old ones stop working.
        """
        return self.answer(verbs.rotate_credentials(self.actor, self._subject()))

    @verb("replace-secrets")
    @operation(CHANGE, returns=resources.WebhookReplacedSecrets)
    def replace_secrets(self, request: Request, **path: str) -> Response:
        """Replace leaked secrets.

        The signing secret, the polling `client_secret` and its tokens all stop working at once.
        """
        subscription = self._subject()
        new = verbs.replace_secrets(self.actor, subscription)
        return self.answer({**asdict(new), "subscriptions": _sharing_secret(subscription)})

    def _target(self) -> tuple[Subscription, dict[str, Any]]:
        return self.get_object(), self.read_body()

    def _subject(self) -> Subscription:
        return self._target()[0]

    def _show(self, subscription: Subscription, **outcome: object) -> Response:
        shown = resources.WebhookSubscription(subscription, context={"view": self}).data
        return Response({**shown, **outcome}, self.operation.status)

    def _show_secret(self, subscription: Subscription, secret: str) -> Response:
        return self.answer({"secret": secret, "subscriptions": _sharing_secret(subscription)})


def _sharing_secret(subscription: Subscription) -> list[int]:
    return sorted(subscriptions.sharing_secret(subscription).values_list("pk", flat=True))
