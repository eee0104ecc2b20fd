"""The event log: its list, one event, what became of it, and sending it."""

from typing import Any
from uuid import UUID

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from rest_framework.decorators import action
from rest_framework.request import Request
from rest_framework.response import Response

from django_webhooks import event_log, list_filters
from django_webhooks.access import log
from django_webhooks.api import bodies, resources
from django_webhooks.api.base import Endpoints, operation
from django_webhooks.models import Event

# The most data in one page. An event has at most 1 MiB, so a page is never empty.
MAX_PAGE_BYTES = 4 * 1024 * 1024


class EventEndpoints(Endpoints):
    title = "events"
    filterset_class = list_filters.ExpandableEventFilters
    id_type = UUID
    paginator: Any

    def get_queryset(self) -> QuerySet[Event]:
        events = self.actor.events(self.to_see).prefetch_related("tenant")
        return events if self.detail else events.defer("payload", "other_payloads")

    @operation("view_event", returns=resources.WebhookEventSummary)
    def list(self, request: Request, **path: str) -> Response:
        """List events.

        With `expand=data`, each has its data, and a page ends before their sizes pass 4 MiB.
        """
        return self.page(self._with_data if request.GET.get("expand", "").strip() else list)

    @operation("view_event", returns=resources.WebhookEvent)
    def retrieve(self, request: Request, **path: str) -> Response:
        """Read an event."""
        return self.answer(self.get_object())

    @action(detail=True)
    @operation("view_event", "view_subscription", "view_delivery", returns=resources.WebhookFates)
    def subscriptions(self, request: Request, **path: str) -> Response:
        """Read what became of an event.

        For each subscription of its tenant: its delivery, or why it has none.
        """
        event = self.get_object()
        self.read_body()
        for permission in self.operation.needs:
            self.actor.require(permission, event.tenant_id)
        own = self.actor.subscriptions().filter(tenant=event.tenant_id).order_by("-pk")
        return self.answer({"subscriptions": event_log.fates(event, list(own))})

    @action(detail=True, methods=["post"])
    @operation(
        *log.TO_SEND,
        takes=bodies.WebhookSending,
        returns=resources.WebhookDelivery,
        status=202,
        other_status=200,
        samples={"Put a subscription's id in place of 0": {"subscription": 0}},
    )
    def send(self, request: Request, **path: str) -> Response:
        """Send an event to a subscription.

        It goes whatever the subscription's types and filter, and even to a paused or disabled URL.
        If the subscription has a delivery of it already, the answer is 200, and nothing is sent.
        """
        event = self.get_object()
        own = self.actor.subscriptions(None).filter(tenant=event.tenant_id)
        subscription = own.filter(pk=self.read_body()["subscription"]).first()
        if subscription is None:
            message = _("The event's tenant has no such subscription.")
            raise ValidationError({"subscription": message})
        sent = log.send_event(self.actor, event, subscription)
        return Response(self.get_serializer(sent.delivery).data, 202 if sent.created else 200)

    def _with_data(self, rows: Any) -> Any:
        """Reads the data only of the events that fit. One that was purged meanwhile is left out."""
        fitting = self.paginator.end_within(MAX_PAGE_BYTES, lambda event: event.size)
        stored = Event.objects.only("payload").in_bulk([event.pk for event in fitting])
        events = [event for event in fitting if event.pk in stored]
        for event in events:
            event.expanded_data = stored[event.pk].data
        return events
