"""Drives a dispatcher from the caller's thread and connection, until nothing is due."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from math import inf
from threading import Thread
from time import monotonic

from django_webhooks.conf import conf
from django_webhooks.events.bindings import holds
from django_webhooks.queue import queue
from django_webhooks.transport import Sender
from django_webhooks.worker.announcing import announce
from django_webhooks.worker.dispatcher import Dispatcher
from django_webhooks.worker.queues import Queue
from django_webhooks.worker.scheduler import RECHECK
from django_webhooks.worker.sending import EventLoop


def deliver_due(*, seconds: float = inf) -> int:
    """Starts requests for so long, waits until they end, and returns the number of attempts."""
    holds.release_overdue()
    with _dispatcher(EventLoop()) as dispatcher:
        return _drain(dispatcher, None, monotonic() + seconds)


@contextmanager
def reserved(subscription_id: int, sender: Sender) -> Iterator[Callable[[], int]]:
    """Keeps one subscription from the workers. Call what it yields every second or so to send."""
    with _dispatcher(EventLoop(sender)) as dispatcher:
        own = dispatcher.scheduler.queues[subscription_id] = Queue(queue.state_of(subscription_id))
        dispatcher.scheduler.claim([own])

        def deliver() -> int:
            dispatcher.scheduler.claim([own])
            return _drain(dispatcher, [subscription_id], inf)

        yield deliver


@contextmanager
def _dispatcher(sending: EventLoop) -> Iterator[Dispatcher]:
    thread = Thread(target=sending.run, name="webhooks-sender", daemon=True)
    thread.start()
    with ExitStack() as stack:
        stack.callback(thread.join)
        stack.callback(sending.close)
        dispatcher = Dispatcher(sending, announce)
        dispatcher.peers.sync()
        stack.callback(dispatcher.scheduler.release, dispatcher.scheduler.leased)
        yield dispatcher


def _drain(dispatcher: Dispatcher, only: list[int] | None, deadline: float) -> int:
    scheduler, attempts, look_at = dispatcher.scheduler, 0, 0.0
    while conf.send:
        attempts += dispatcher.record()
        scheduler.renew()
        if monotonic() < deadline:
            if not dispatcher.in_flight or monotonic() >= look_at:
                scheduler.rewind(queue.due_subscriptions(only))
                look_at = monotonic() + RECHECK * 5
            dispatcher.feed()
        # What is still due awaits its turn or its rate limit, unless a fault of ours holds it.
        now = monotonic()
        awaited = (each.is_due and each.held_until < now for each in scheduler.queues.values())
        if not dispatcher.in_flight and (now >= deadline or not any(awaited)):
            break
        dispatcher.rest(RECHECK)
    return attempts
