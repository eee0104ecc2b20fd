"""Drives a dispatcher from the caller's thread and connection, until nothing is due."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from math import inf
from threading import Thread
from time import monotonic

from django_webhooks.conf import conf
from django_webhooks.dispatch.announcing import announce
from django_webhooks.dispatch.dispatcher import Dispatcher
from django_webhooks.dispatch.queues import Queue
from django_webhooks.dispatch.scheduler import RECHECK
from django_webhooks.dispatch.sending import EventLoop, OneAtATime, Poster, Sending
from django_webhooks.models import Subscription
from django_webhooks.models.sql import queue

_replacements: list[Poster] = []


def deliver_due(*, seconds: float = inf, client: Poster | None = None) -> int:
    """Sends what is due, and returns the number of attempts.

    After `seconds` it starts nothing more, and returns when the requests in flight have ended.
    A `client` is given the requests one at a time, in the caller's thread.
    """
    with _dispatcher(client) as dispatcher:
        return _drain(dispatcher, None, monotonic() + seconds)


@contextmanager
def network_replaced(client: Poster) -> Iterator[None]:
    """Gives this client to every call of `deliver_due` that has none."""
    _replacements.append(client)
    try:
        yield
    finally:
        _replacements.remove(client)


@contextmanager
def reserved(subscription: Subscription, client: Poster) -> Iterator[Callable[[], int]]:
    """Keeps one subscription from the workers. Call what it yields every second or so to send."""
    with _dispatcher(client) as dispatcher:
        scheduler = dispatcher.scheduler
        own = scheduler.queues[subscription.pk] = Queue(queue.state_of(subscription.pk))
        scheduler.claim([own])

        def deliver() -> int:
            scheduler.claim([own])
            return _drain(dispatcher, [subscription.pk], inf)

        yield deliver


@contextmanager
def _dispatcher(client: Poster | None) -> Iterator[Dispatcher]:
    with ExitStack() as stack:
        sending: Sending
        if client or _replacements:
            sending = OneAtATime(client or _replacements[-1])
        else:
            sending = loop = EventLoop()
            thread = Thread(target=loop.run, name="webhooks-sender", daemon=True)
            thread.start()
            stack.callback(thread.join)
            stack.callback(loop.close)
        dispatcher = Dispatcher(sending, announce)
        dispatcher.clock.sync()
        stack.callback(dispatcher.scheduler.release_all)
        yield dispatcher


def _drain(dispatcher: Dispatcher, only: list[int] | None, deadline: float) -> int:
    scheduler, before, look_at = dispatcher.scheduler, dispatcher.attempts, 0.0
    while conf.send:
        dispatcher.record()
        scheduler.renew()
        if monotonic() < deadline:
            if not dispatcher.in_flight or monotonic() >= look_at:
                scheduler.rewind(queue.due_subscriptions(only))
                look_at = monotonic() + RECHECK * 5
            dispatcher.feed()
        # What is still due awaits its turn or its rate limit, unless a fault of ours holds it.
        now = monotonic()
        if not dispatcher.in_flight and (
            now >= deadline
            or not any(each.is_due and each.held_until < now for each in scheduler.queues.values())
        ):
            break
        dispatcher.rest(RECHECK)
    return dispatcher.attempts - before
