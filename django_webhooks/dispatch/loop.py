"""Drives a dispatcher: for ever in a worker, or until nothing is due."""

import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import ExitStack, closing, suppress
from math import inf
from time import monotonic

from django import db

from django_webhooks.conf import conf
from django_webhooks.dispatch.announcing import announce
from django_webhooks.dispatch.dispatcher import Dispatcher
from django_webhooks.dispatch.job import Poster
from django_webhooks.dispatch.recording import Recorded
from django_webhooks.dispatch.wakeups import Wakeups
from django_webhooks.models import database
from django_webhooks.models.worker import HEARTBEAT
from django_webhooks.transport import Client

logger = logging.getLogger("django_webhooks")

# In seconds.
GRACE = 3.0
POLL = 0.1
POLL_WHILE_LISTENING = 0.25
SLOWEST_POLL = 0.6
RECONNECT = 0.5
RECHECK_LIMITS = 0.05
GATHER_PER_REQUEST = 0.00006
LONGEST_GATHER = 0.02


def new_client() -> Client:
    return Client(
        allowed_networks=conf.allowed_networks, ca_bundle=conf.ca_bundle, proxy=conf.proxy
    )


def deliver_due(*, seconds: float = inf, client: Poster | None = None) -> int:
    """Sends what is due, from this thread's connection, and returns the number of attempts.

    After `seconds` it starts nothing more, and returns when the requests in flight have ended.
    """
    deadline = monotonic() + seconds
    with ExitStack() as stack:
        dispatcher = Dispatcher(client or stack.enter_context(closing(new_client())), announce)
        stack.callback(lambda: dispatcher.lanes.release(list(dispatcher.lanes)))
        stack.callback(dispatcher.senders.close)
        dispatcher.clock.sync()
        while True:
            dispatcher.stirred.clear()
            dispatcher.record()
            dispatcher.lanes.renew()
            more = False
            if monotonic() < deadline:
                if not dispatcher.in_flight or not dispatcher.line:
                    dispatcher.look()
                more = dispatcher.feed()
            else:
                dispatcher.line.clear()
            rate_limited = any(
                id_ not in dispatcher.lanes or dispatcher.lanes[id_].recently_finished
                for id_ in dispatcher.line
            )
            if not (dispatcher.in_flight or more or rate_limited):
                return dispatcher.attempts
            _rest(dispatcher, more, RECHECK_LIMITS)


def _rest(dispatcher: Dispatcher, more: bool, longest: float) -> None:
    if not more:
        dispatcher.stirred.wait(min(longest, RECHECK_LIMITS) if dispatcher.line else longest)
    # A turn costs much the same for one result as for hundreds, so let those on their way come in.
    gather = min(dispatcher.lanes.capacity.quick_requests * GATHER_PER_REQUEST, LONGEST_GATHER)
    time.sleep(max(gather, 0.001 * more))


class Loop:
    """A worker's dispatcher, with its heartbeat, its poll and its orderly stop."""

    def __init__(self, client: Poster, announce: Callable[[Recorded], None]) -> None:
        self.dispatcher = Dispatcher(client, announce)
        self.turned_at = monotonic()
        self._wakeups = Wakeups(self._ring)
        self._rung: deque[list[int]] = deque()
        self._beat_at = self._poll_at = 0.0
        self._stop_at = inf

    def stop(self, grace: float) -> None:
        """From any thread. Requests still in flight after `grace` seconds will be sent again."""
        self._stop_at = monotonic() + grace
        self.dispatcher.stirred.set()

    def run(self) -> None:
        self._wakeups.start()
        try:
            while self._stop_at == inf:
                self._survive(self._turn)
        finally:
            self._wakeups.close()
            # After a crash too: what is in flight should be recorded, not repeated.
            if self._stop_at == inf:
                self.stop(GRACE)
            self._wind_down()

    def _turn(self) -> None:
        dispatcher = self.dispatcher
        dispatcher.stirred.clear()
        if monotonic() >= self._beat_at:
            dispatcher.clock.sync()
            dispatcher.roster.beat()
            dispatcher.lanes.renew()
            self._beat_at = monotonic() + HEARTBEAT.total_seconds()
        dispatcher.record()
        while self._rung:
            if subscription_ids := self._rung.popleft():
                dispatcher.line_up(subscription_ids)
            else:
                self._poll_at = 0
        if monotonic() >= self._poll_at:
            self._poll()
        more = dispatcher.feed()
        _rest(dispatcher, more, self._poll_at - monotonic())

    def _poll(self) -> None:
        started = monotonic()
        self.dispatcher.roster.count_peers()
        self.dispatcher.look()
        # With thousands of queues, looking must not take over the database.
        affordable = min((monotonic() - started) * 10, SLOWEST_POLL)
        usual = POLL_WHILE_LISTENING if self._wakeups.is_listening else POLL
        self._poll_at = monotonic() + max(usual, affordable)
        self.dispatcher.lanes.release_idle()

    def _ring(self, subscription_ids: list[int]) -> None:
        if not subscription_ids or any(map(self._concerns, subscription_ids)):
            self._rung.append(subscription_ids)
            self.dispatcher.stirred.set()

    def _concerns(self, subscription_id: int) -> bool:
        dispatcher = self.dispatcher
        return dispatcher.roster.is_mine(subscription_id) or subscription_id in dispatcher.lanes

    def _wind_down(self) -> None:
        dispatcher = self.dispatcher
        try:
            with suppress(db.Error):
                dispatcher.roster.leave()
            while dispatcher.in_flight and monotonic() < self._stop_at:
                self._survive(self._drain)
            dispatcher.senders.close()
            with suppress(db.Error):  # The leases then lapse by themselves.
                dispatcher.record()
                dispatcher.lanes.release(list(dispatcher.lanes))
        finally:
            dispatcher.senders.close()
            db.connections.close_all()

    def _drain(self) -> None:
        self.dispatcher.record()
        self.dispatcher.lanes.release_idle(leaving=True)
        self.dispatcher.lanes.renew()
        time.sleep(RECHECK_LIMITS)

    def _survive(self, step: Callable[[], None]) -> None:
        """Waits out the database's troubles, keeping the results that are not yet recorded."""
        self.turned_at = monotonic()
        connection = database.connection()
        connection.queries_log.clear()  # It fills up under DEBUG.
        try:
            step()
        except db.Error as error:
            # Only the first line: the rest may quote a statement, and so a response.
            self.dispatcher.roster.report(f"Database error: {str(error).partition(chr(10))[0]}")
            with suppress(db.Error):
                connection.close()
            time.sleep(RECONNECT)
