"""Logs what was recorded, sends the lifecycle signals, and has the emails sent."""

import logging
from queue import SimpleQueue

from django.db import connections, reset_queries

from django_webhooks import signals
from django_webhooks.models import Attempt, Delivery, Notice, NoticeKind, Subscription
from django_webhooks.worker.results import Recorded

logger = logging.getLogger("django_webhooks")

MAX_WAITING_BATCHES = 1000
_SIGNALS = {
    NoticeKind.FAILING: signals.subscription_failing,
    NoticeKind.DISABLED: signals.subscription_disabled,
    NoticeKind.RECOVERED: signals.subscription_recovered,
}


def announce(recorded: Recorded) -> None:
    if signals.attempt_made.has_listeners(Attempt):
        for attempt in Attempt.objects.filter(pk__in=recorded.attempt_ids).order_by("pk"):
            signals.attempt_made.send_robust(Attempt, attempt=attempt)
    for delivery in Delivery.objects.filter(pk__in=recorded.exhausted_ids):
        message = "Delivery %s of event %s to subscription %s has used up its attempts."
        logger.warning(message, delivery.uuid, delivery.event_id, delivery.subscription_id)
        signals.delivery_failed.send_robust(Delivery, delivery=delivery)
    subscriptions = Subscription.objects.in_bulk([id_ for id_, _ in recorded.incidents])
    for id_, kind in recorded.incidents:
        logger.warning("Subscription %s: %s.", id_, kind.value)
        if id_ in subscriptions:  # Unless its tenant was erased meanwhile.
            _SIGNALS[kind].send_robust(Subscription, subscription=subscriptions[id_])
    if recorded.notices:
        signals.task_requested.send(Notice, task="send_notices", ids=[])


class Announcer(SimpleQueue[Recorded | None]):
    """For a thread of its own: a host's receiver or a dead broker may take any time."""

    def offer(self, recorded: Recorded) -> None:
        has_news = recorded.exhausted_ids or recorded.incidents
        if has_news or signals.attempt_made.has_listeners(Attempt):
            if self.qsize() < MAX_WAITING_BATCHES:
                self.put(recorded)
            else:
                logger.error("Dropped lifecycle signals: their receivers cannot keep up.")

    def run(self) -> None:
        """Until it is given None."""
        while recorded := self.get():
            try:
                announce(recorded)
            except Exception:
                logger.exception("Could not send the lifecycle signals.")
            reset_queries()
            # Most workers announce seldom, and should not hold a connection for it.
            if self.empty():
                connections.close_all()
