"""The audit log, of one subscription or of a whole tenant."""

from typing import Any

from django.db.models import QuerySet
from django.http import HttpResponse
from django.utils.translation import gettext as _

from django_webhooks.panel.lists import ListPage
from django_webhooks.panel.pages import SubscriptionPage, TenantPage


class SubscriptionHistory(ListPage, SubscriptionPage):
    permissions = ("view_subscription",)
    needs_profile = False
    template = "history"

    def rows(self) -> QuerySet[Any]:
        return self.actor.history().filter(subscription_id=self.subscription.pk)

    def show(self, rows: list[Any], **context: Any) -> HttpResponse:
        return self.render(_("History"), rows=rows, **context)


class TenantHistory(ListPage, TenantPage):
    permissions = ("view_subscription",)
    template = "tenant_history"

    def rows(self) -> QuerySet[Any]:
        return self.actor.history().filter(tenant=self.tenant)

    def show(self, rows: list[Any], **context: Any) -> HttpResponse:
        return self.render(_("Audit log"), rows=rows, **context)
