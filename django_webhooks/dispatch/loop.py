"""Drives a dispatcher for as long as its worker lives."""

import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from math import inf
from time import monotonic

from django import db

from django_webhooks.dispatch.dispatcher import RECHECK, Dispatcher
from django_webhooks.dispatch.job import Poster
from django_webhooks.dispatch.recording import Recorded
from django_webhooks.dispatch.wakeups import Wakeups
from django_webhooks.models import database
from django_webhooks.models.worker import HEARTBEAT

logger = logging.getLogger("django_webhooks")

# In seconds.
GRACE = 3.0
POLL = 0.1
POLL_WHILE_LISTENING = 0.25
SLOWEST_POLL = 0.6
RECONNECT = 0.5


class Loop:
    """A worker's dispatcher, with its heartbeat, its poll and its orderly stop."""

    def __init__(self, client: Poster, announce: Callable[[Recorded], None]) -> None:
        self.dispatcher = Dispatcher(client, announce)
        self.turned_at = monotonic()
        self.has_fed = False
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
        dispatcher.feed()
        self.has_fed = True
        dispatcher.rest(self._poll_at - monotonic())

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
        time.sleep(RECHECK)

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
