"""Drives a dispatcher for as long as its process lives: heartbeat, polls and an orderly stop.

It finds work in three ways. A notification names it at once. A poll reads what came due lately.
A sweep reads every subscription, for a transaction that stayed open or a peer that left.
"""

import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import closing, suppress
from math import inf
from time import monotonic, thread_time

from django import db

from django_webhooks.conf import conf
from django_webhooks.events.bindings import holds
from django_webhooks.models import database
from django_webhooks.models.worker import HEARTBEAT, Worker
from django_webhooks.queue import notify, prepared, queue
from django_webhooks.worker.dispatcher import Dispatcher
from django_webhooks.worker.queues import COMMIT_LAG
from django_webhooks.worker.scheduler import RECHECK

# In seconds.
POLL = 0.1
POLL_WHILE_LISTENING = 0.25
LONGEST_SWEEP_GAP = 30.0


class WorkerLoop:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self._dispatcher = dispatcher
        self._scheduler, self._peers = dispatcher.scheduler, dispatcher.peers
        self._is_listening, self._notified, self.stop_at = False, deque[list[int]](), inf
        self._beat_at = self._poll_at = self._sweep_at = self._sweep_cost = self._settled_at = 0.0
        self._polled_until = self._peers.now()

    def listen(self) -> None:
        """For a thread of its own. It returns if this database has no notifications to give."""
        connection, known = database.connection(), self._scheduler.queues
        while True:
            try:
                with closing(connection):
                    for ids in notify.listen(connection):
                        own = [id_ for id_ in ids if self._peers.is_mine(id_) or id_ in known]
                        self._is_listening = True
                        if own or not ids:
                            self._notified.append(own)
                            self._dispatcher.sending.wake()
                    return
            except Exception as error:
                logging.getLogger("django_webhooks").debug("Not listening: %s", error)
                self._is_listening = False
            time.sleep(1)

    def stop(self, grace: float) -> None:
        """From any thread. Requests still in flight after `grace` seconds will be sent again."""
        self.stop_at = min(self.stop_at, monotonic() + grace)
        self._dispatcher.sending.wake()

    def run(self) -> None:
        prepared.enable(database.connection())
        while self.stop_at == inf:
            self._survive(self._turn)
        with suppress(db.Error):
            Worker.objects.filter(pk=self._peers.worker).delete()
        while self._dispatcher.in_flight and monotonic() < self.stop_at:
            self._survive(self._wind_down)
        with suppress(db.Error):  # The leases then lapse by themselves.
            self._dispatcher.record(most_timeouts=None)
            self._scheduler.release(self._scheduler.leased)

    def _turn(self) -> None:
        if monotonic() >= self._beat_at:
            self._peers.beat()
            self._scheduler.renew()
            holds.release_overdue()
            self._beat_at = monotonic() + HEARTBEAT.total_seconds()
        self._dispatcher.record()
        notified = [self._notified.popleft() for _ in range(len(self._notified))]
        if not all(notified):
            self._poll_at = self._sweep_at = 0
        if not conf.send:
            time.sleep(POLL)
            return
        self._scheduler.notice(id_ for ids in notified for id_ in ids)
        if monotonic() >= self._poll_at:
            self._poll()
        self._dispatcher.feed()
        self._dispatcher.rest(0 if self._notified else self._poll_at - monotonic())

    def _poll(self) -> None:
        scheduler, now = self._scheduler, self._peers.now()
        if self._peers.count():
            self._sweep_at, self._settled_at = 0, monotonic() + 1
        scheduler.release_idle()
        contested, scheduler.contested = scheduler.contested, set()
        if is_sweep := monotonic() >= self._sweep_at:
            self._sweep()
        # A sweep passes over the endpoints that hang, whose retries must still be on time.
        if not is_sweep or self._dispatcher.in_flight:
            lately, by_hand = queue.came_due(self._polled_until - COMMIT_LAG)
            scheduler.rewind(queue.due_subscriptions(by_hand))
            scheduler.notice(lately | by_hand | contested)
        self._polled_until = now
        gap = POLL_WHILE_LISTENING if self._is_listening and not contested else POLL
        # While subscriptions change hands, one side has leases to release and the other to claim.
        self._poll_at = monotonic() + (gap if monotonic() > self._settled_at else RECHECK / 2)

    def _sweep(self) -> None:
        started, spent = monotonic(), thread_time()
        self._scheduler.rewind(queue.due_subscriptions())
        # A lock may have held one sweep up, so the quicker of the last two counts.
        before, self._sweep_cost = self._sweep_cost, monotonic() - started
        cost = max(min(before, self._sweep_cost), thread_time() - spent)
        # Sweeps get a twentieth of the worker's time, or a tenth of that with little to find.
        is_needed = self._scheduler.queues and not self._is_listening
        self._sweep_at = monotonic() + min(cost * (20 if is_needed else 200), LONGEST_SWEEP_GAP)

    def _wind_down(self) -> None:
        self._dispatcher.record(most_timeouts=None)
        self._scheduler.release_idle(linger=0)
        self._scheduler.renew()
        time.sleep(RECHECK)

    def _survive(self, step: Callable[[], None]) -> None:
        """Waits out the database's troubles, keeping the results that are not yet recorded."""
        database.connection().queries_log.clear()  # It fills up under DEBUG.
        try:
            return step()
        except db.Error as error:
            cause = str(error).partition("\n")[0]  # The rest may quote a statement, and its data.
        self._peers.report(f"Database error: {cause}")
        with suppress(db.Error):
            database.connection().close()
        # Queues that had been chosen must wait for another turn. The empty list asks for a sweep.
        self._notified += [list(self._scheduler.queues), []]
        return time.sleep(0.5)
