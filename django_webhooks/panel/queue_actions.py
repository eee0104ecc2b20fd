"""Pausing, resuming and clearing the push queue."""

from collections.abc import Sequence
from operator import attrgetter
from typing import Any

from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse, HttpResponseRedirect
from django.utils.translation import gettext as _

from django_webhooks import subscriptions
from django_webhooks.access import verbs
from django_webhooks.models import BulkResend, Subscription, database
from django_webhooks.panel.forms import counted_in
from django_webhooks.panel.pages import SubscriptionPage
from django_webhooks.subscriptions import counting
from django_webhooks.templatetags.webhooks_panel import polls

MAX_SELECTION = 100


class ClearQueuePage(SubscriptionPage):
    permissions = ("change_subscription",)
    needs_profile = False
    template = "confirm_clear"

    def get(self, request: HttpRequest) -> HttpResponse:
        return self.confirm([self.subscription])

    def post(self, request: HttpRequest) -> HttpResponse:
        self.once()
        return self.clear([self.subscription]) or HttpResponseRedirect(request.path)

    def confirm(self, chosen: Sequence[Subscription], **context: Any) -> HttpResponse:
        backlogs = [subscriptions.backlog(subscription) for subscription in chosen]
        running = BulkResend.objects.filter(subscription__in=chosen).running()
        return self.render(
            _("Clear the queue?"),
            counts=list(zip(chosen, backlogs, strict=True)),
            backlog=backlogs[0],
            total=sum(backlog.total for backlog in backlogs),
            running=list(running.select_related("subscription").order_by("pk")),
            polling=all(map(polls, chosen)),
            **context,
        )

    def clear(self, chosen: Sequence[Subscription]) -> HttpResponse | None:
        """None if the confirmation is out of date, and so must be shown again."""
        total = 0
        try:
            with database.atomic():
                # In the order in which everyone locks endpoints.
                for subscription in sorted(chosen, key=attrgetter("pk")):
                    counted = counted_in(self.request.POST, f"-{subscription.pk}")
                    total += verbs.clear_queue(self.actor, subscription, **counted)
        except ValidationError as error:
            if not counting.is_outdated(error):
                raise
            self.mount.say("warning", error.messages[0])
            return None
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
        if request.POST.get("post") and (cleared := self.clear(self.chosen)):
            return cleared
        several = self.name_tenants(self.chosen)
        return self.confirm(self.chosen, from_list=True, several_tenants=several)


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
