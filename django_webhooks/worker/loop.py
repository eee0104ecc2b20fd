"""Drives a dispatcher for as long as its process lives: heartbeat, polls and an orderly stop.

It finds work in three ways. A notification names it at once. A poll reads what came due lately.
A sweep reads every subscription, for a transaction that stayed open or a worker that has gone.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from math import inf
from time import monotonic

from django import db

from django_webhooks.conf import conf
from django_webhooks.events.bindings import holds
from django_webhooks.models.worker import HEARTBEAT
from django_webhooks.queue import finding
from django_webhooks.worker.dispatcher import Dispatcher
from django_webhooks.worker.lane import COMMIT_LAG
from django_webhooks.worker.session import Session

# In seconds.
POLL = 0.1
# Notifications tell of all but retries. So while none is near, the poll waits for the heartbeat.
POLL_FOR_RETRIES = 0.25
# A read costs much the same for one new event as for ten, so notifications are taken no more often.
NOTIFICATION_GAP = 0.01
LONGEST_SWEEP_GAP = 30.0
RELEASE_HOLDS_EVERY = 3.0
RELEASE_LEASES_EVERY = 10.0
PAUSE_AFTER_ERROR = 0.5
# The gap between sweeps, in times their cost. With notifications they have little left to find.
SWEEP_GAP = 20
SWEEP_GAP_WITH_LITTLE_TO_FIND = 200


class WorkerLoop:
    def __init__(self, dispatcher: Dispatcher) -> None:
        self.stop_at = inf
        self._dispatcher = dispatcher
        self._scheduler = dispatcher.scheduler
        self._heartbeat = dispatcher.heartbeat
        self._sharers: list[str] = []
        self._notified_at = 0.0
        self._poll_at = 0.0
        self._polled_until = self._heartbeat.now()
        self._sweep_at = 0.0
        self._sweep_seconds = 0.0
        self._release_holds_at = 0.0
        self._release_leases_at = 0.0

    def stop(self, grace: float) -> None:
        """From any thread. Requests still in flight after `grace` seconds will be sent again."""
        self.stop_at = min(self.stop_at, monotonic() + grace)
        self._dispatcher.alarm.ring()

    def run(self) -> None:
        self._session = Session()
        while self.stop_at == inf:
            self._survive(self._turn)
        with suppress(db.Error):
            self._heartbeat.give_up_share()
        self._scheduler.reshare()
        while self._dispatcher.in_flight and monotonic() < self.stop_at:
            self._survive(self._wind_down)
        with suppress(db.Error):  # The leases then end as those of a dead worker do.
            self._dispatcher.record()
            self._scheduler.release_all()
            self._heartbeat.leave()

    def _turn(self) -> None:
        notifications = self._session.take_notifications()
        if notifications:
            self._notified_at = monotonic()
        names_nobody = not all(notifications)
        if names_nobody:
            self._look_at_everything()
        if monotonic() >= self._heartbeat.due_at:
            self._beat()
        if not conf.send:
            self._dispatcher.sleep(self._heartbeat.due_at)
            return
        self._scheduler.notice(id_ for ids in notifications for id_ in ids)
        recorded = self._dispatcher.record_when_due()
        self._scheduler.hand_over()
        self._dispatcher.feed()
        if self._scheduler.refused or (recorded and recorded.has_failures):
            self._poll_at = min(self._poll_at, monotonic() + POLL)
        if monotonic() >= self._poll_at:
            self._poll()
        self._sleep()

    def _sleep(self) -> None:
        until = min(self._poll_at, self._heartbeat.due_at)
        if not self._session.has_notifications:
            self._dispatcher.sleep(until, self._session.socket)
        until = min(until, self._notified_at + NOTIFICATION_GAP)
        if monotonic() < until:
            self._dispatcher.sleep(until)

    def _beat(self) -> None:
        self._heartbeat.beat()
        if self._heartbeat.sharers != self._sharers:
            self._sharers = self._heartbeat.sharers
            self._scheduler.reshare()
            self._poll_at = 0
            self._sweep_at = 0
        if monotonic() >= self._release_holds_at:
            self._release_holds_at = monotonic() + RELEASE_HOLDS_EVERY
            holds.release_overdue()
        if monotonic() >= self._release_leases_at:
            self._release_leases_at = monotonic() + RELEASE_LEASES_EVERY
            self._scheduler.release_unused()

    def _look_at_everything(self) -> None:
        self._heartbeat.due_at = 0
        self._poll_at = 0
        self._sweep_at = 0

    def _poll(self) -> None:
        scheduler = self._scheduler
        next_at = self._next_poll_at()
        now = self._heartbeat.now()
        in_flight = scheduler.deliveries_in_flight()
        refused = scheduler.refused
        scheduler.refused = set()
        if monotonic() >= self._sweep_at:
            self._sweep(in_flight)
        else:
            found = finding.came_due(self._polled_until - COMMIT_LAG, in_flight)
            scheduler.notice(found.lately)
            scheduler.rewind(finding.among(found.by_hand | refused, in_flight))
        self._polled_until = now
        self._poll_at = next_at

    def _next_poll_at(self) -> float:
        if self._scheduler.refused or not self._session.is_listening:
            return monotonic() + POLL
        if finding.comes_due_within(HEARTBEAT.seconds):
            return monotonic() + POLL_FOR_RETRIES
        return self._heartbeat.due_at

    def _sweep(self, in_flight: list[int]) -> None:
        started = monotonic()
        self._scheduler.rewind(finding.everywhere(in_flight))
        # A lock may have held one sweep up, so the quicker of the last two counts.
        seconds = monotonic() - started
        cost = min(seconds, self._sweep_seconds)
        self._sweep_seconds = seconds
        has_little_to_find = self._session.is_listening or not self._scheduler.lanes
        gap = cost * (SWEEP_GAP_WITH_LITTLE_TO_FIND if has_little_to_find else SWEEP_GAP)
        self._sweep_at = monotonic() + min(gap, LONGEST_SWEEP_GAP)

    def _wind_down(self) -> None:
        """The others take over each subscription as soon as its requests are recorded."""
        self._heartbeat.beat_when_due()
        self._dispatcher.record()
        self._scheduler.hand_over()
        time.sleep(POLL / 2)

    def _survive(self, step: Callable[[], None]) -> None:
        """Waits out the database's troubles, keeping the results that are not yet recorded."""
        try:
            self._session.open()
            step()
            return
        except db.Error as error:
            cause = str(error).partition("\n")[0]  # The rest may quote a statement, and its data.
        self._heartbeat.report(f"Database error: {cause}")
        self._session.close()
        # Notifications may have been missed, and lanes that had been chosen need another turn.
        self._look_at_everything()
        time.sleep(PAUSE_AFTER_ERROR)
