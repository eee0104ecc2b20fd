"""The list of subscriptions, and the page of one."""

from collections.abc import Sequence
from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponse
from django.urls import URLPattern, path
from django.utils.html import format_html
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_webhooks.admin import editing, queue_actions, resending, secrets
from django_webhooks.admin.base import PanelAdmin, scope_of
from django_webhooks.admin.filters import HealthFilter
from django_webhooks.admin.pages import SubscriptionPage
from django_webhooks.admin.rows import is_draining, load_rows
from django_webhooks.conf import conf
from django_webhooks.models import Subscription
from django_webhooks.models.sql.backlog import count_each
from django_webhooks.templatetags import webhooks_panel as show

BACKLOG_CAP = 1000
RECENT_DELIVERIES = 8


class OverviewPage(SubscriptionPage):
    needs_profile = False
    template = "subscription"

    def get(self, request: HttpRequest) -> HttpResponse:
        subscription = self.subscription
        can = {
            name: self.model_admin.may(request, name)
            for name in ("change", "delete", "resend", "reveal")
        }
        can["view_deliveries"] = request.user.has_perm("django_webhooks.view_delivery")
        recent = subscription.deliveries.all().newest_first()[:RECENT_DELIVERIES]
        return self.render(
            str(subscription),
            endpoint=subscription.endpoint,
            profile=show.profile_of(subscription),
            can=can,
            backlog=count_each([subscription.pk], BACKLOG_CAP + 1)[subscription.pk],
            cap=BACKLOG_CAP,
            deliveries=load_rows(recent) if can["view_deliveries"] else [],
            source_ips=conf.source_ips,
            refresh="watch" in request.GET and is_draining(subscription),
        )


class SubscriptionAdmin(PanelAdmin):
    actions = ["clear_queue"]
    change_list_template = "admin/django_webhooks/subscription_list.html"
    list_display = ["name", "health", "success_rate", "backlog", "last_failure"]
    list_filter = [HealthFilter]
    search_fields = ["description", "masked_url", "tenant__name", "tenant__key"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Subscription]:
        return scope_of(request).subscriptions().select_related("endpoint", "tenant")

    def get_list_display(self, request: HttpRequest) -> Any:
        has_several = len(scope_of(request).tenants.values_list("pk")[:2]) > 1
        name, *others = self.list_display
        return [name, "tenant", *others] if has_several else self.list_display

    def get_urls(self) -> list[URLPattern]:
        pages = {
            "change": OverviewPage,
            "edit": editing.EditPage,
            "url": editing.URLPage,
            "delete": editing.DeletePage,
            "rotate_secret": secrets.RotateSecretPage,
            "reveal_secret": secrets.RevealSecretPage,
            "rotate_credentials": secrets.RotateCredentialsPage,
            "clear_queue": queue_actions.ClearQueuePage,
            "reactivate": queue_actions.ReactivatePage,
            "pause": queue_actions.PausePage,
            "resume": queue_actions.ResumePage,
            "test": resending.TestEventPage,
        }
        wrap, prefix = self.admin_site.admin_view, "django_webhooks_subscription"
        return [
            path("", wrap(self.changelist_view), name=f"{prefix}_changelist"),
            path("<object_id>/history/", wrap(self.history_view), name=f"{prefix}_history"),
            self.route("add/", editing.AddPage, "add"),
            *(
                self.route(f"<object_id>/{name.replace('_', '-')}/", page, name)
                for name, page in pages.items()
            ),
        ]

    def complete(self, rows: Sequence[Any]) -> None:
        counts = count_each([row.pk for row in rows], BACKLOG_CAP + 1)
        for row in rows:
            row.queued = counts[row.pk]

    @admin.action(description=_("Clear queue"), permissions=["change"])
    def clear_queue(self, request: HttpRequest, queryset: QuerySet[Subscription]) -> Any:
        return queue_actions.ClearQueuesAction.as_view(model_admin=self)(request, queryset=queryset)

    @admin.display(description=_("subscription"))
    def name(self, subscription: Subscription) -> str:
        url = subscription.masked_url.partition("?")[0] if subscription.description else ""
        return show.captioned(subscription, url)

    @admin.display(description=_("health"))
    def health(self, subscription: Subscription) -> str:
        return show.health_badge(subscription)

    @admin.display(description=_("success in 48 h"))
    def success_rate(self, subscription: Subscription) -> str:
        rate = show.percent(subscription.endpoint.success_rate)
        return format_html('<span data-label="{}">{}</span>', gettext("success in 48 h"), rate)

    @admin.display(description=_("in the queue"))
    def backlog(self, subscription: Any) -> str:
        count = show.capped(subscription.queued, BACKLOG_CAP)
        return format_html('<span data-label="{}">{}</span>', gettext("in the queue"), count)

    @admin.display(description=_("last failure"))
    def last_failure(self, subscription: Subscription) -> str:
        endpoint = subscription.endpoint
        if not endpoint.last_failure_at:
            return ""
        # No status: the delivery that failed last may well be waiting for a retry.
        return format_html(
            '<a href="{}?subscription={}" title="{}">{}</a> <small>{}</small>',
            self.site_url("delivery_changelist"),
            subscription.pk,
            gettext("All deliveries"),
            show.reason(endpoint.last_failure_reason).label,
            show.ago(endpoint.last_failure_at),
        )
