"""Stopping, clearing and restarting the push queue."""

from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _
from django.utils.translation import ngettext

from django_webhooks import subscriptions
from django_webhooks.admin.pages import SubscriptionPage
from django_webhooks.models import Subscription
from django_webhooks.models.sql import backlog
from django_webhooks.templatetags.webhooks_panel import polls

MAX_SELECTION = 100
COUNT_CAP = 10_000


class ClearQueuePage(SubscriptionPage):
    permissions = ("change",)
    needs_profile = False
    template = "confirm_clear"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.confirm([self.subscription])

    def post(self, request: HttpRequest) -> HttpResponse:
        return self.clear([self.subscription])

    def confirm(self, chosen: Sequence[Subscription], **context: Any) -> HttpResponse:
        counts = backlog.count_each([subscription.pk for subscription in chosen], COUNT_CAP + 1)
        return self.render(
            _("Clear the queue?"),
            rows=[(subscription, counts[subscription.pk]) for subscription in chosen],
            total=sum(counts.values()),
            cap=COUNT_CAP,
            polling=all(map(polls, chosen)),
            can_resend=self.model_admin.may(self.request, "resend"),
            **context,
        )

    def clear(self, chosen: Sequence[Subscription]) -> HttpResponse:
        total = 0
        for subscription in chosen:
            total += (count := subscriptions.clear_queue(subscription))
            self.history.cleared_queue(subscription, count)
        return self.go_back(_("Queue cleared. Events taken off it: %d. None was deleted.") % total)


class ClearQueuesAction(ClearQueuePage):
    """The same for the list's selection, whose confirmation posts back to the list."""

    def load(self, **kwargs: Any) -> None:
        self.chosen = list(kwargs["queryset"][: MAX_SELECTION + 1])
        if len(self.chosen) > MAX_SELECTION:
            raise ValidationError(_("Select at most %d subscriptions.") % MAX_SELECTION)

    def post(self, request: HttpRequest) -> HttpResponse:
        if request.POST.get("post"):
            return self.clear(self.chosen)
        return self.confirm(self.chosen, from_list=True)


class ReactivatePage(SubscriptionPage):
    permissions = ("change", "resend")
    template = "confirm_reactivate"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.render(_("Reactivate and resend?"))

    def post(self, request: HttpRequest) -> HttpResponse:
        count = subscriptions.reactivate_and_resend(self.subscription)
        self.history.reactivated_and_resent(self.subscription, count)
        if self.subscription.endpoint.paused_at:
            return self.go_back(_("Reactivated, but still paused. Events wait until you resume."))
        self.back_url += "?watch"
        message = ngettext(
            "Reactivated. %d event is being resent.",
            "Reactivated. %d events are being resent.",
            count,
        )
        return self.go_back(message % count if count else _("Reactivated. Nothing was missing."))


class PausePage(SubscriptionPage):
    permissions = ("change",)
    needs_profile = False

    def post(self, request: HttpRequest) -> HttpResponse:
        subscriptions.pause(self.subscription)
        self.history.paused(self.subscription)
        return self.go_back(_("Paused. New events wait until you resume."))


class ResumePage(PausePage):
    def post(self, request: HttpRequest) -> HttpResponse:
        subscriptions.resume(self.subscription)
        self.history.resumed(self.subscription)
        return self.go_back(_("Sending has resumed."))
