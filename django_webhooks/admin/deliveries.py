"""The list of deliveries, and the page of one."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_webhooks.admin import filters, replay, resending
from django_webhooks.admin.base import PanelAdmin, scope_of
from django_webhooks.admin.pages import Page
from django_webhooks.admin.rows import load_rows
from django_webhooks.models import AT_ONCE, Delivery
from django_webhooks.templatetags import webhooks_panel as show

MAX_ATTEMPTS_SHOWN = 100
MAX_EVENTS_FOUND = 500


class DeliveryPage(Page):
    template = "delivery"

    def load(self, **kwargs: Any) -> None:
        self.delivery = self.model_admin.find(self.request, kwargs["object_id"])

    def get(self, request: HttpRequest) -> HttpResponse:
        delivery, event = self.delivery, self.delivery.event
        attempts = list(delivery.attempts.all().newest_first()[:MAX_ATTEMPTS_SHOWN])
        label = gettext("Test event") if delivery.is_test else show.event_label(event.type)
        return self.render(
            label or event.type,
            delivery=delivery,
            subscription=delivery.subscription,
            attempts=[(attempt, replay.request_of(delivery, attempt)) for attempt in attempts],
            data=replay.indented(event.payload),
            can_resend=self.model_admin.may(request, "resend") and delivery.subscription.pushes,
            refresh=delivery.due_at == AT_ONCE,
        )


class DeliveryAdmin(PanelAdmin):
    key = "uuid"

    actions = ["resend"]
    change_list_template = "admin/django_webhooks/delivery_list.html"
    list_display = ["what", "outcome", "answer", "destination", "when"]
    list_filter = [
        filters.StatusFilter,
        filters.TimeFilter,
        filters.SubscriptionFilter,
        filters.TypeFilter,
    ]
    search_fields = ["uuid"]
    search_help_text = _("The id of an order, an article, an event or a delivery.")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return False

    def get_queryset(self, request: HttpRequest) -> QuerySet[Delivery]:
        return scope_of(request).deliveries()

    def get_ordering(self, request: HttpRequest) -> list[Any]:
        # The type is a column of the event, so only in the events' order can an index serve it.
        if request.GET.get(filters.TypeFilter.parameter_name):
            return ["-event_id", "-subscription_id"]
        return super().get_ordering(request)

    def older_than(self, request: HttpRequest, queryset: QuerySet[Any], key: Any) -> QuerySet[Any]:
        if not request.GET.get(filters.TypeFilter.parameter_name):
            return super().older_than(request, queryset, key)
        if not (last := self.get_queryset(request).filter(uuid=key).first()):
            return queryset.none()
        shown = Q(event=last.event_id, subscription__gte=last.subscription_id)
        return queryset.filter(~shown, event__lte=last.event_id)

    def get_search_results(
        self, request: HttpRequest, queryset: QuerySet[Delivery], search_term: str
    ) -> tuple[QuerySet[Delivery], bool]:
        if not (term := search_term.strip().lower()):
            return queryset, False
        about = scope_of(request).events().filter(reference=term)
        found = Q(event__in=list(about.values_list("pk", flat=True)[:MAX_EVENTS_FOUND]))
        if uuid := self.parse_key(term):
            found |= Q(event=uuid) | Q(uuid=uuid)
        return queryset.filter(found), False

    def get_urls(self) -> list[URLPattern]:
        changelist = self.admin_site.admin_view(self.changelist_view)
        return [
            path("", changelist, name="django_webhooks_delivery_changelist"),
            self.route("resent/", resending.ResentPage, "resent"),
            self.route("resend-failed/", resending.ResendFailedPage, "resend_failed"),
            self.route("resend-failed/<int:job_id>/", resending.ProgressPage, "progress"),
            self.route("<object_id>/change/", DeliveryPage, "change"),
            self.route("<object_id>/resend/", resending.ResendPage, "resend"),
        ]

    def panel_context(self, request: HttpRequest) -> dict[str, Any]:
        return {"can_resend": self.may(request, "resend"), **super().panel_context(request)}

    def complete(self, rows: Sequence[Any]) -> None:
        load_rows(rows)

    @admin.action(description=_("Resend"), permissions=["resend"])
    def resend(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> Any:
        return resending.ResendAction.as_view(model_admin=self)(request, queryset=queryset)

    @admin.display(description=_("event"))
    def what(self, delivery: Delivery) -> str:
        return show.event_summary(delivery)

    @admin.display(description=_("status"))
    def outcome(self, delivery: Delivery) -> str:
        return show.status_badge(delivery)

    @admin.display(description=_("last answer"))
    def answer(self, delivery: Delivery) -> str:
        return show.last_answer(delivery)

    @admin.display(description=_("subscription"))
    def destination(self, delivery: Delivery) -> str:
        url = self.site_url("subscription_change", delivery.subscription_id)
        return format_html('<a href="{}">{}</a>', url, delivery.subscription)

    @admin.display(description=_("created at"))
    def when(self, delivery: Delivery) -> str:
        return show.moment(delivery.created_at)
