"""Whose turn it is, and the leases that go with it: claimed for a first turn, and then kept."""

from collections.abc import Iterable
from datetime import timedelta
from math import inf
from time import monotonic

from django_webhooks.models.endpoint import UNLEASED
from django_webhooks.queue import finding, leases
from django_webhooks.queue.reading import START
from django_webhooks.worker.heartbeat import Heartbeat
from django_webhooks.worker.lane import RATE_WINDOW, Lane
from django_webhooks.worker.slots import POOL_SLOTS, Pace, SlotPool

# The most deliveries that one turn reads for a pool. Endpoints that may not answer need a new
# connection for each, and those open slowly.
BATCH = 512
SILENT_BATCH = 128
# A lease that goes unused for so many seconds is released, and its settings are forgotten.
IDLE_SECONDS = 300


class Scheduler:
    def __init__(self, heartbeat: Heartbeat) -> None:
        self.lanes: dict[int, Lane] = {}
        self.pools = {pace: SlotPool(pace, size) for pace, size in POOL_SLOTS.items()}
        # The subscriptions that had something due, but whose lease was not to be had.
        self.refused: set[int] = set()
        self._heartbeat = heartbeat
        # Lanes that wait for their rate limit or after a fault, and until when.
        self._resting: dict[Lane, float] = {}
        # Lanes that are another worker's share by now.
        self._leaving: set[Lane] = set()

    def deliveries_in_flight(self) -> list[int]:
        return [id_ for lane in self.lanes.values() for id_ in lane.in_flight]

    # Learning what is due

    def notice(self, subscription_ids: Iterable[int]) -> None:
        """These may have something new."""
        unknown = set()
        for id_ in filter(self._serves, subscription_ids):
            if id_ in self.lanes:
                self.lanes[id_].is_due = True
                self.line_up(self.lanes[id_])
            else:
                unknown.add(id_)
        self.rewind(finding.among(unknown))

    def rewind(self, candidates: Iterable[finding.Candidate]) -> None:
        """These have something due, perhaps before where their last read ended."""
        for candidate in candidates:
            if self._serves(candidate.id):
                lane = self.add(candidate)
                lane.cursor = START
                lane.is_due = True
                self.line_up(lane)

    def add(self, candidate: finding.Candidate) -> Lane:
        if candidate.id not in self.lanes:
            self.lanes[candidate.id] = Lane(candidate)
        return self.lanes[candidate.id]

    def _serves(self, subscription_id: int) -> bool:
        if self._heartbeat.is_mine(subscription_id):
            return True
        # A lane goes to its new owner once nothing is in flight. That would stall a slow one.
        lane = self.lanes.get(subscription_id)
        return bool(lane and lane.in_flight and lane.pace in (Pace.SLOW, Pace.HANGING))

    # Taking turns

    def line_up(self, lane: Lane) -> None:
        """If it is due, it waits for a turn. One at its cap waits for a result of its own first."""
        room_at = lane.room_at()  # Asked first, or that moment could pass unseen in between.
        lane.is_blocked = lane.is_due and not lane.room()
        if lane.is_blocked:
            if room_at < inf:
                self._resting[lane] = room_at
        elif lane.is_due:
            self.pools[lane.pace].wait(lane.tenant_id, lane.id)

    def next_turn_at(self, *, only_answering: bool) -> float:
        """When `choose` may next have anyone to give, if nothing else happens."""
        if self._pools_with_turns(only_answering):
            return 0.0
        return min(self._resting.values(), default=inf)

    def choose(self, *, only_answering: bool) -> dict[Lane, int]:
        """The lanes to read now, all leased, and how many deliveries of each."""
        now = monotonic()
        for lane in [lane for lane, until in self._resting.items() if until <= now]:
            del self._resting[lane]
            self.line_up(lane)
        chosen: dict[Lane, int] = {}
        for pool in self._pools_with_turns(only_answering):
            chosen |= self._choose_from(pool)
        self.claim(chosen)
        return {lane: count for lane, count in chosen.items() if lane.is_leased}

    def stop_turns(self) -> None:
        """Nobody waits for a turn any more."""
        self._resting.clear()
        for pool in self.pools.values():
            pool.waiting.clear()

    def _pools_with_turns(self, only_answering: bool) -> list[SlotPool]:
        pools = [pool for pool in self.pools.values() if pool.has_turns]
        return [pool for pool in pools if pool.pace.answers or not only_answering]

    def _choose_from(self, pool: SlotPool) -> dict[Lane, int]:
        budget = BATCH if pool.pace.answers else SILENT_BATCH
        fair_part = max(budget // sum(map(len, pool.waiting.values())), 1)
        chosen: dict[Lane, int] = {}
        passed_over = []
        for id_ in pool.turns():
            lane = self.lanes.get(id_)
            if not lane or not self._serves(id_):
                continue
            count = min(fair_part, lane.room(), pool.room(lane.tenant_id, lane.slots))
            if not count or lane.pace is not pool.pace:
                passed_over.append(lane)
                continue
            chosen[lane] = count
            pool.take(lane.tenant_id, count)
            budget -= count
            if budget <= 0:
                break
        for lane, count in chosen.items():
            pool.give_back(lane.tenant_id, count)  # They are taken again once sizes are known.
        for lane in passed_over:
            self.line_up(lane)
        # A chosen lane may turn out to have nothing, which leaves its slots to those who wait.
        pool.has_changed = bool(chosen)
        return chosen

    # Leases

    def claim(self, lanes: Iterable[Lane]) -> None:
        wanted = {lane.id: lane for lane in lanes if not lane.is_leased}
        if not wanted:
            return
        claimed = set(leases.claim(wanted, self._heartbeat.worker, self._heartbeat.now()))
        for lane in wanted.values():
            if lane.id in claimed:
                lane.is_leased = True
            else:
                self.refuse(lane)

    def refuse(self, lane: Lane) -> None:
        """Its lease is not to be had now. The next poll asks again."""
        lane.is_leased = False
        lane.is_due = False
        self.refused.add(lane.id)
        if lane.is_idle:
            self._forget(lane)

    def reshare(self) -> None:
        """After a worker has come or gone."""
        is_mine = self._heartbeat.is_mine
        self._leaving = {lane for lane in self.lanes.values() if not is_mine(lane.id)}

    def hand_over(self) -> None:
        """Releases the lanes that are no longer this worker's share, as each falls idle."""
        idle = [lane for lane in self._leaving if lane.is_idle]
        leases.release([lane.id for lane in idle], self._heartbeat.worker, UNLEASED)
        for lane in idle:
            self._forget(lane)

    def release_unused(self) -> None:
        """It asks the database what this worker holds, so it also mends a release that failed."""
        horizon = monotonic() - IDLE_SECONDS
        for lane in list(self.lanes.values()):
            if lane.used_at < horizon and lane.is_idle and not lane.is_due:
                self._forget(lane)
        worker = self._heartbeat.worker
        leases.release(leases.held_by(worker) - self.lanes.keys(), worker, UNLEASED)

    def release_all(self) -> None:
        """The next owner knows nothing of recent requests, so it waits until they cannot count."""
        worker = self._heartbeat.worker
        later = self._heartbeat.now() + timedelta(seconds=RATE_WINDOW)
        lanes = self.lanes.values()
        leases.release([lane.id for lane in lanes if lane.is_idle], worker, UNLEASED)
        leases.release([lane.id for lane in lanes if not lane.is_idle], worker, later)

    def _forget(self, lane: Lane) -> None:
        self.lanes.pop(lane.id, None)
        self._resting.pop(lane, None)
        self._leaving.discard(lane)
