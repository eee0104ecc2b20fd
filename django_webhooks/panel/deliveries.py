"""The list of deliveries, and the page of one."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from django_webhooks.events import search
from django_webhooks.list_filters import DeliveryFilters
from django_webhooks.models import AT_ONCE
from django_webhooks.panel import filters, replay
from django_webhooks.panel.lists import ListPage
from django_webhooks.panel.resending import DeliveryPage, ResendAction
from django_webhooks.panel.rows import load_rows, seconds_to_refresh
from django_webhooks.templatetags.webhooks_panel import event_title

MAX_ATTEMPTS_SHOWN = 100


class DeliveryList(ListPage):
    permissions = ("view_delivery",)
    template = "delivery_list"
    parent = "delivery_changelist"
    key = "uuid"
    filters = (
        filters.StatusFilter,
        filters.SubscriptionFilter,
        filters.TypeFilter,
        filters.TimeFilter,
        filters.ResendFilter,
    )
    filterset_class = DeliveryFilters
    actions = {"resend": ResendAction}

    def rows(self) -> QuerySet[Any]:
        return self.listed.deliveries()

    def page_after(self, rows: QuerySet[Any], cursor: Any) -> QuerySet[Any]:
        if filters.TypeFilter.name not in self.query:
            return super().page_after(rows, cursor)
        # The type is a column of the event, so only in the events' order can an index serve it.
        rows = rows.order_by("-event_id", "-subscription_id")
        if not cursor:
            return rows
        if not (last := self.rows().filter(uuid=cursor).first()):
            return rows.none()
        shown = Q(event=last.event_id, subscription__gte=last.subscription_id)
        return rows.filter(~shown, event__lte=last.event_id)

    def search(self, rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        visible = self.listed.events_of_deliveries()
        return search.deliveries(rows, text, visible, self.listed.tenant_ids())

    def show(self, rows: list[Any], **context: Any) -> HttpResponse:
        return self.render(
            _("Deliveries"),
            rows=load_rows(rows),
            several_tenants=self.name_tenants(rows),
            list_query=self.request.GET.urlencode(),
            **context,
        )


class AttemptsPage(DeliveryPage):
    permissions = ("view_delivery",)
    template = "delivery"

    def get(self, request: HttpRequest) -> HttpResponse:
        delivery = self.delivery
        attempts = list(delivery.attempts.all().newest_first()[:MAX_ATTEMPTS_SHOWN])
        in_log = self.actor.events().filter(pk=delivery.event_id)
        return self.render(
            event_title(delivery),
            back_url=f"{self.mount.url('delivery_changelist')}?{self.list_query}",
            back_label=_("Deliveries"),
            list_query=self.list_query,
            delivery=delivery,
            subscription=delivery.subscription,
            several_tenants=self.name_tenants([delivery]),
            is_in_log=self.can("view_event") and in_log.exists(),
            attempts=[(attempt, replay.request_of(delivery, attempt)) for attempt in attempts],
            data=replay.indented(delivery.event.payload_for(delivery.version)),
            resend_failed=bool(delivery.delivered_at and attempts and not attempts[0].succeeded),
            is_sending=delivery.due_at == AT_ONCE,
            refresh=seconds_to_refresh([delivery]),
        )
