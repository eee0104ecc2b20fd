"""Drives a dispatcher from the caller's thread and connection, until nothing is due."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from math import inf
from threading import Thread
from time import monotonic

from django_webhooks.conf import conf
from django_webhooks.events.bindings import holds
from django_webhooks.models import Subscription
from django_webhooks.queue import finding
from django_webhooks.transport import Sender
from django_webhooks.worker.announcing import announce
from django_webhooks.worker.dispatcher import Dispatcher
from django_webhooks.worker.heartbeat import Heartbeat
from django_webhooks.worker.sending import EventLoop

LOOK_EVERY = 0.25  # Seconds.

# Takes the deliveries in flight.
Find = Callable[[list[int]], list[finding.Candidate]]


def deliver_due(*, seconds: float = inf) -> int:
    """Starts requests for so long, waits until they end, and returns the number of attempts."""
    holds.release_overdue()
    if not finding.everywhere():
        return 0  # Joining the workers is a write, which on SQLite would wait for any other.
    with _dispatcher(EventLoop()) as dispatcher:
        return _drain(dispatcher, finding.everywhere, monotonic() + seconds)


@contextmanager
def reserved(subscription: Subscription, sender: Sender) -> Iterator[Callable[[], int]]:
    """Keeps one subscription from the workers. Call what it yields every second or so to send."""
    own = finding.Candidate(subscription.pk, subscription.tenant_id, 0, None)

    def deliver() -> int:
        dispatcher.heartbeat.beat_when_due()
        lane = dispatcher.scheduler.add(own)
        lane.is_leased = False  # If this process was suspended, its lease may have ended.
        dispatcher.scheduler.claim([lane])
        return _drain(dispatcher, lambda in_flight: finding.among([own.id], in_flight), inf)

    with _dispatcher(EventLoop(sender)) as dispatcher:
        dispatcher.scheduler.claim([dispatcher.scheduler.add(own)])
        yield deliver


@contextmanager
def _dispatcher(sending: EventLoop) -> Iterator[Dispatcher]:
    thread = Thread(target=sending.run, name="webhooks-sender", daemon=True)
    thread.start()
    with ExitStack() as stack:
        stack.callback(thread.join)
        stack.callback(sending.close)
        dispatcher = Dispatcher(sending, Heartbeat(takes_share=False), announce)
        dispatcher.is_impatient = True
        stack.callback(dispatcher.alarm.close)
        dispatcher.heartbeat.beat()
        stack.callback(dispatcher.heartbeat.leave)
        stack.callback(dispatcher.scheduler.release_all)
        yield dispatcher


def _drain(dispatcher: Dispatcher, find: Find, deadline: float) -> int:
    scheduler = dispatcher.scheduler
    attempts = 0
    look_at = 0.0
    while conf.send:
        dispatcher.heartbeat.beat_when_due()
        if recorded := dispatcher.record_when_due():
            attempts += len(recorded.attempt_ids)
        if monotonic() >= deadline:
            scheduler.stop_turns()
        else:
            if not dispatcher.in_flight or monotonic() >= look_at:
                scheduler.rewind(find(scheduler.deliveries_in_flight()))
                look_at = monotonic() + LOOK_EVERY
            dispatcher.feed()
        # What is still due awaits its turn or its rate limit, unless a fault of ours holds it.
        now = monotonic()
        is_awaited = (lane.is_due and lane.rests_until < now for lane in scheduler.lanes.values())
        if not dispatcher.in_flight and (now >= deadline or not any(is_awaited)):
            break
        dispatcher.sleep(now + LOOK_EVERY)
    return attempts
