"""Drives a dispatcher from the caller's thread and connection, until nothing is due."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from math import inf
from time import monotonic

from django_webhooks.dispatch.announcing import announce
from django_webhooks.dispatch.dispatcher import RECHECK, Dispatcher
from django_webhooks.dispatch.job import Poster, new_client
from django_webhooks.models import Subscription
from django_webhooks.models.sql import queue


def deliver_due(*, seconds: float = inf, client: Poster | None = None) -> int:
    """Sends what is due, and returns the number of attempts.

    After `seconds` it starts nothing more, and returns when the requests in flight have ended.
    """
    with ExitStack() as stack:
        client = client or stack.enter_context(closing(new_client()))
        dispatcher = stack.enter_context(_dispatcher(client))
        return _drain(dispatcher, dispatcher.look, monotonic() + seconds)


@contextmanager
def reserved(subscription: Subscription, client: Poster) -> Iterator[Callable[[], int]]:
    """Keeps one subscription from the workers. Call what it yields every second or so to send."""
    with _dispatcher(client) as dispatcher:

        def look() -> None:
            dispatcher.lanes.claim([subscription.pk])
            dispatcher.line_up(
                {subscription.pk} & {*queue.due_subscriptions(dispatcher.roster.worker)}
            )

        dispatcher.lanes.claim([subscription.pk])
        yield lambda: _drain(dispatcher, look, inf)


@contextmanager
def _dispatcher(client: Poster) -> Iterator[Dispatcher]:
    dispatcher = Dispatcher(client, announce)
    dispatcher.clock.sync()
    try:
        yield dispatcher
    finally:
        dispatcher.senders.close()
        dispatcher.lanes.release(list(dispatcher.lanes))


def _drain(dispatcher: Dispatcher, look: Callable[[], None], deadline: float) -> int:
    before, look_at = dispatcher.attempts, 0.0
    while True:
        dispatcher.stirred.clear()
        dispatcher.record()
        dispatcher.lanes.renew()
        if monotonic() >= deadline:
            dispatcher.line.clear()
        elif not dispatcher.in_flight or monotonic() >= look_at:
            look()
            look_at = monotonic() + RECHECK * 5
        dispatcher.feed()
        # What is still in line awaits its turn or its rate limit, unless a fault of ours holds it.
        lanes = [dispatcher.lanes.get(id_) for id_ in dispatcher.line]
        if not dispatcher.in_flight and all(lane and lane.is_held for lane in lanes):
            return dispatcher.attempts - before
        dispatcher.rest(RECHECK)
