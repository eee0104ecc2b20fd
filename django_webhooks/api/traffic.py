"""What became of events: deliveries, attempts, resends and history.

Related rows are prefetched, not joined, so that each list stays a walk along one index.
"""

from uuid import UUID

from django.db.models import Prefetch, QuerySet
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from django_webhooks import list_filters
from django_webhooks.access import verbs
from django_webhooks.api import resources
from django_webhooks.api.base import Endpoints, operation
from django_webhooks.models import Attempt, AuditEntry, BulkResend, Delivery, Event, Subscription


class DeliveryEndpoints(Endpoints):
    title = "deliveries"
    filterset_class = list_filters.DeliveryFilters
    lookup_field = "uuid"
    id_type = UUID

    def get_queryset(self) -> QuerySet[Delivery]:
        events = Event.objects.all()
        if self.action != "retrieve":
            events = events.only("type", "reference", "subject")
        owners = Subscription.objects.select_related("tenant", "endpoint")
        rows = self.actor.deliveries(self.to_see).prefetch_related(Prefetch("event", events))
        return rows.prefetch_related(Prefetch("subscription", owners))

    @operation("view_delivery", returns=resources.WebhookDelivery)
    def list(self, request: Request, **path: str) -> Response:
        """List deliveries."""
        return self.page()

    @operation("view_delivery", returns=resources.WebhookDeliveryWithData)
    def retrieve(self, request: Request, **path: str) -> Response:
        """Read a delivery."""
        return self.answer(self.get_object())

    @action(detail=True, methods=["post"])
    @operation("resend_delivery", returns=resources.WebhookDelivery, status=202)
    def resend(self, request: Request, **path: str) -> Response:
        """Resend a delivery.

        It keeps its id, gets a new round of attempts, and goes even to a paused or disabled URL.
        """
        delivery = self.get_object()
        self.read_body()
        verbs.resend(self.actor, [delivery])
        return self.answer(self.get_object())


class AttemptEndpoints(Endpoints):
    title = "attempts"
    filterset_class = list_filters.AttemptFilters
    id_type = UUID

    def get_queryset(self) -> QuerySet[Attempt]:
        ids = Delivery.objects.only("uuid", "event_id")
        return self.actor.attempts().prefetch_related(Prefetch("delivery", ids))

    @operation("view_attempt", returns=resources.WebhookAttempt)
    def list(self, request: Request, **path: str) -> Response:
        """List attempts."""
        return self.page()

    @operation("view_attempt", returns=resources.WebhookAttempt)
    def retrieve(self, request: Request, **path: str) -> Response:
        """Read an attempt."""
        return self.answer(self.get_object())


class ResendEndpoints(Endpoints):
    title = "deliveries"
    filterset_class = list_filters.ResendFilters

    def get_queryset(self) -> QuerySet[BulkResend]:
        return self.actor.resends()

    @operation("view_delivery", returns=resources.WebhookResend)
    def list(self, request: Request, **path: str) -> Response:
        """List bulk resends."""
        return self.page()

    @operation("view_delivery", returns=resources.WebhookResendWithProgress)
    def retrieve(self, request: Request, **path: str) -> Response:
        """Read the progress of a bulk resend."""
        return self.answer(self.get_object())


class HistoryEndpoints(Endpoints):
    title = "access"
    filterset_class = list_filters.HistoryFilters

    def get_queryset(self) -> QuerySet[AuditEntry]:
        return self.actor.history().prefetch_related("tenant")

    @operation("view_subscription", returns=resources.WebhookHistoryEntry)
    def list(self, request: Request, **path: str) -> Response:
        """List who did what.

        Entries about members, API keys and portal links are shown to owners only.
        """
        return self.page()
