"""Pausing, resuming and clearing the push queue."""

from collections.abc import Sequence
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.utils.translation import gettext as _

from django_webhooks.access import verbs
from django_webhooks.models import Subscription
from django_webhooks.panel.pages import SubscriptionPage
from django_webhooks.queue import backlog
from django_webhooks.templatetags.webhooks_panel import polls

MAX_SELECTION = 100
COUNT_CAP = 10_000


class ClearQueuePage(SubscriptionPage):
    permissions = ("change_subscription",)
    needs_profile = False
    template = "confirm_clear"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.confirm([self.subscription])

    def post(self, request: HttpRequest) -> HttpResponse:
        self.once()
        return self.clear([self.subscription])

    def confirm(self, chosen: Sequence[Subscription], **context: Any) -> HttpResponse:
        counts = backlog.count_each([subscription.pk for subscription in chosen], COUNT_CAP + 1)
        return self.render(
            _("Clear the queue?"),
            counts=[(subscription, counts[subscription.pk]) for subscription in chosen],
            total=sum(counts.values()),
            cap=COUNT_CAP,
            polling=all(map(polls, chosen)),
            **context,
        )

    def clear(self, chosen: Sequence[Subscription]) -> HttpResponse:
        total = sum(verbs.clear_queue(self.actor, subscription) for subscription in chosen)
        return self.go_back(_("Queue cleared. Events taken off it: %d. None was deleted.") % total)


class ClearQueuesAction(ClearQueuePage):
    """The same for the list's selection, whose confirmation posts back to the list."""

    def load(self, **kwargs: Any) -> None:
        self.chosen = list(kwargs["queryset"][: MAX_SELECTION + 1])

    def prepare(self) -> None:
        if len(self.chosen) > MAX_SELECTION:
            raise ValidationError(_("Select at most %d subscriptions.") % MAX_SELECTION)
        for subscription in self.chosen:
            self.actor.require("change_subscription", subscription.tenant_id)

    def post(self, request: HttpRequest) -> HttpResponse:
        if request.POST.get("post"):
            return self.clear(self.chosen)
        return self.confirm(self.chosen, from_list=True)


class PausePage(SubscriptionPage):
    permissions = ("change_subscription",)
    needs_profile = False

    def post(self, request: HttpRequest) -> HttpResponse:
        verbs.pause(self.actor, self.subscription)
        return self.go_back(_("Paused. New events wait until you resume."))


class ResumePage(PausePage):
    def post(self, request: HttpRequest) -> HttpResponse:
        verbs.resume(self.actor, self.subscription)
        return self.go_back(_("Sending has resumed."))
