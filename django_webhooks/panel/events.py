"""The event log, the page of one event, and sending it to a subscription."""

from collections import Counter
from typing import Any

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse, QueryDict
from django.utils.http import urlencode
from django.utils.translation import gettext as _

from django_webhooks import event_log
from django_webhooks.access import log
from django_webhooks.events import search
from django_webhooks.list_filters import EventFilters
from django_webhooks.models import Delivery, Event
from django_webhooks.models.event import EVERY_VERSION
from django_webhooks.panel import filters, replay
from django_webhooks.panel.lists import ListPage
from django_webhooks.panel.pages import Page, find
from django_webhooks.panel.rows import load_rows, seconds_to_refresh
from django_webhooks.templatetags.webhooks_panel import event_label


class EventList(ListPage):
    permissions = ("view_event",)
    template = "event_list"
    parent = "event_changelist"
    has_tabs = False
    filters = (filters.OfferedTypeFilter, filters.TimeFilter)
    filterset_class = EventFilters

    def rows(self) -> QuerySet[Any]:
        return self.listed.events().only("tenant", "type", "reference", "subject", "created_at")

    def search(self, rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        return search.events(rows, text, self.listed.tenant_ids())

    def show(self, rows: list[Any], **context: Any) -> HttpResponse:
        theirs = Delivery.objects.filter(event__in=[row.pk for row in rows])
        found = list(theirs.values_list("event", "is_test", "subscription__deleted_at"))
        counts = Counter(event_id for event_id, _is_test, deleted_at in found if not deleted_at)
        tests = {event_id for event_id, is_test, _deleted_at in found if is_test}
        for row in rows:
            row.title = _title(row, is_test=row.pk in tests)
            row.delivery_count = counts[row.pk]
        return self.render(
            _("Events"),
            rows=rows,
            several_tenants=self.name_tenants(rows),
            list_query=self.request.GET.urlencode(),
            **context,
        )


class OneEventPage(Page):
    parent = "event_changelist"

    def load(self, **kwargs: Any) -> None:
        self.event = find(self.actor.events(None).select_related("tenant"), kwargs["object_id"])
        self.focus(self.event.tenant)
        # The filters of the list that led here, for the way back.
        self.list_query = QueryDict(self.request.GET.get("list", "")).urlencode()


class EventPage(ListPage, OneEventPage):
    """Its rows are the tenant's subscriptions."""

    permissions = ("view_event",)
    template = "event"

    @property
    def shows_fates(self) -> bool:
        return self.can("view_subscription") and self.can("view_delivery")

    def rows(self) -> QuerySet[Any]:
        own = self.actor.subscriptions().filter(tenant=self.tenant).select_related("endpoint")
        return own if self.shows_fates else own.none()

    def show(self, rows: list[Any], **context: Any) -> HttpResponse:
        event = self.event
        fates = event_log.fates(event, rows)
        deliveries = load_rows(fate.delivery for fate in fates if fate.delivery)
        own_version = "" if event.version == EVERY_VERSION else event.version
        payloads = {own_version: event.payload, **event.other_versions}
        return self.render(
            _title(event, is_test=event_log.is_test(event)),
            back_url=f"{self.back_url}?{self.list_query}",
            back_label=_("Events"),
            list_query=self.list_query,
            event=event,
            several_tenants=self.name_tenants([event]),
            shows_fates=self.shows_fates,
            fates=fates,
            payloads=[(name, replay.indented(text)) for name, text in payloads.items()],
            refresh=seconds_to_refresh(deliveries),
            **context,
        )


class SendPage(OneEventPage):
    permissions = log.TO_SEND

    def prepare(self) -> None:
        self.back_url = self.mount.url("event_change", self.event.pk)
        if self.list_query:
            self.back_url += "?" + urlencode({"list": self.list_query})

    def post(self, request: HttpRequest) -> HttpResponse:
        own = self.actor.subscriptions(None).filter(tenant=self.tenant)
        subscription = find(own, request.POST.get("subscription", ""))
        sent = log.send_event(self.actor, self.event, subscription)
        if not sent.created:
            message = _("%s already has a delivery of this event, so nothing was sent again.")
            return self.go_back(message % subscription, "warning")
        if not subscription.pushes:
            return self.go_back(_("%s can now fetch this event by polling.") % subscription)
        return self.go_back(_("The event is on its way to %s.") % subscription)


def _title(event: Event, *, is_test: bool) -> str:
    return _("Test event") if is_test else event_label(event.type) or event.type
