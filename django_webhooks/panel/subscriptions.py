"""The list of subscriptions, and the page of one."""

from typing import Any

from django.db.models import Q, QuerySet
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from django_webhooks import deliveries, subscriptions, tenants
from django_webhooks.conf import conf
from django_webhooks.encryption import MissingKey
from django_webhooks.list_filters import SubscriptionFilters
from django_webhooks.panel.filters import HealthFilter
from django_webhooks.panel.lists import ListPage
from django_webhooks.panel.pages import SubscriptionPage
from django_webhooks.panel.queue_actions import ClearQueuesAction
from django_webhooks.panel.rows import load_rows
from django_webhooks.queue.backlog import count_each

BACKLOG_CAP = 1000
RECENT_DELIVERIES = 8
SEARCHED = ("description", "masked_url", "tenant__name", "tenant__key")


class SubscriptionList(ListPage):
    permissions = ("view_subscription",)
    template = "subscription_list"
    filters = (HealthFilter,)
    filterset_class = SubscriptionFilters
    actions = {"clear_queue": ClearQueuesAction}

    def rows(self) -> QuerySet[Any]:
        return self.listed.subscriptions().select_related("endpoint", "tenant")

    def search(self, rows: QuerySet[Any], text: str) -> QuerySet[Any]:
        found = Q()
        for name in SEARCHED:
            found |= Q(**{f"{name}__icontains": text})
        return rows.filter(found)

    def show(self, rows: list[Any], **context: Any) -> HttpResponse:
        counts = count_each([row.pk for row in rows], BACKLOG_CAP + 1)
        for row in rows:
            row.queued = counts[row.pk]
        several = self.name_tenants(rows)
        return self.render(
            _("Subscriptions"), rows=rows, cap=BACKLOG_CAP, several_tenants=several, **context
        )


class OverviewPage(SubscriptionPage):
    permissions = ("view_subscription",)
    needs_profile = False
    template = "subscription"

    def get(self, request: HttpRequest) -> HttpResponse:
        subscription = self.subscription
        profile = conf.profiles.get(subscription.profile)
        recent = subscription.deliveries.all().newest_first()[:RECENT_DELIVERIES]
        tenants.with_current_names([subscription.tenant])
        may_change = self.can("change_subscription")
        can_test = may_change and profile and subscription.pushes
        return self.render(
            str(subscription),
            back_url=self.mount.url("subscription_changelist"),
            back_label=_("Subscriptions"),
            address=self.actor.url_of(subscription) if may_change else subscription.masked_url,
            endpoint=subscription.endpoint,
            profile=profile,
            guide_url=self.mount.guide_url(subscription.profile) if profile else "",
            backlog=count_each([subscription.pk], BACKLOG_CAP + 1)[subscription.pk],
            cap=BACKLOG_CAP,
            deliveries=load_rows(recent) if self.can("view_delivery") else [],
            source_ips=conf.source_ips,
            origin=conf.base_url or request.build_absolute_uri("/").rstrip("/"),
            public_keys=self.public_keys() if profile else [],
            test_types=deliveries.test_types(subscription) if can_test else [],
        )

    def public_keys(self) -> list[str]:
        try:
            return subscriptions.public_keys(self.subscription)
        except MissingKey:  # The page must still open: it has the button that rotates them.
            return []
