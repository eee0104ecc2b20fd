"""Sending past events, by the same count and progress as a recovery."""

from typing import Any

from django.http import HttpResponse
from django.utils.translation import gettext as _

from django_webhooks import deliveries
from django_webhooks.access import verbs
from django_webhooks.events import taking
from django_webhooks.panel.pages import SubscriptionPage
from django_webhooks.panel.recovery import CountThenSendPage, RangeForm

# How long saving a subscription may look for past events.
GLANCE_SECONDS = 0.2


class BackfillPage(CountThenSendPage):
    template = "backfill"
    form_class = RangeForm

    def count(self, **asked: Any) -> deliveries.PastEvents:
        return deliveries.past_events(self.subscription, **asked)

    def start(self, **asked: Any) -> HttpResponse:
        job = verbs.backfill(self.actor, self.subscription, **asked)
        if job.finished_at and not job.total:
            return self.go_back(_("There was nothing to send."))
        return self.go_to("delivery_progress", job.pk)

    def summary(self, form: RangeForm) -> str:
        """Any change to the subscription may change which events it takes."""
        return f"{super().summary(form)}|{self.subscription.endpoint.revision}"

    def show(self, counted: deliveries.PastEvents | None, **context: Any) -> HttpResponse:
        return self.render(
            _("Send past events"),
            past=counted,
            counted=counted,
            is_open_ended=bool(counted and not counted.is_complete),
            horizon=taking.horizon(),
            running=self.subscription.bulk_resends.all().unfinished_backfills(),
            **context,
        )


def offer_past_events(page: SubscriptionPage) -> None:
    """Has the page that follows a save offer them, unless there are surely none."""
    if not page.can("resend_delivery"):
        return
    past = deliveries.past_events(page.subscription, seconds=GLANCE_SECONDS)
    if past.total or not past.is_complete:
        page.back_url += "?past"
