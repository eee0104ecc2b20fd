"""What a worker knows of one subscription. With one owner, its cap, rate and order are local."""

from collections import defaultdict, deque
from datetime import datetime, timedelta
from time import monotonic

from django_webhooks.queue.queue import START, Due, State
from django_webhooks.transport import Reason
from django_webhooks.worker.capacity import SLOT_BYTES, Pace, Pool
from django_webhooks.worker.job import UNBUILT, UNSENT, Job, Plan

# In seconds.
SLOW_AFTER = 1.0
RATE_WINDOW = 1.0
LINGER = 2.0  # An idle lease is kept for a while, so that a steady trickle needs no new ones.
# A transaction may commit after a later one. Each read looks back this far, and polls the rest.
COMMIT_LAG = timedelta(seconds=1)


class Queue:
    def __init__(self, state: State) -> None:
        self.id, self.tenant_id, self.state = state.id, state.tenant_id, state
        self.plan: Plan | None = None
        self.is_due = False  # More may be due than has been read.
        # Reads go on from here. The index still lists delivered rows until they are vacuumed.
        self.cursor = START
        # By delivery, oldest first: when it was read, and its slots. It stays until it is recorded.
        self.in_flight: dict[int, tuple[float, Pool, int]] = {}
        self.slots, self.used_at, self.held_until = 0, monotonic(), 0.0
        self.renew_at = 0.0  # Zero without the lease.
        self._finished_at: deque[float] = deque()

    @property
    def pace(self) -> Pace:
        last_ms, now = self.state.last_duration_ms, monotonic()
        if last_ms and last_ms > SLOW_AFTER * 1000:
            return Pace.HANGING if self.state.failure_count else Pace.SLOW
        if self.in_flight and now - next(iter(self.in_flight.values()))[0] > SLOW_AFTER:
            return Pace.SLOW if now - self.used_at < SLOW_AFTER else Pace.HANGING
        return Pace.UNTRIED if last_ms is None else Pace.QUICK

    @property
    def limit(self) -> int:
        """How many requests may be in flight."""
        limit = 1 if self.plan and self.plan.settings.ordered else self.state.max_in_flight
        if threshold := self.plan and self.plan.profile.disable_after_failures:
            # Exactly that many failures disable it, with none more on their way.
            counted = max(self.state.failure_count - self.state.excused_failures, 0)
            limit = min(limit, max(threshold - counted, 1))
        return limit

    @property
    def recently_finished(self) -> int:
        """Requests that still count towards the rate limit."""
        while self._finished_at and self._finished_at[0] < monotonic() - RATE_WINDOW:
            self._finished_at.popleft()
        return len(self._finished_at)

    def room(self) -> int:
        """How many more requests its own controls allow now."""
        limit = 0 if monotonic() < self.held_until else self.limit
        if self.plan and (rate := self.plan.settings.rate_limit):
            # Counted until a second after its answer, a request keeps to the limit by the
            # receiver's clock too, however long it took to connect.
            limit = min(limit, rate - self.recently_finished)
        return max(limit - len(self.in_flight), 0)

    def start(self, due: list[Due], pool: Pool, read_at: float, now: datetime) -> list[Job]:
        """Counts as in flight as many of these as fit."""
        assert self.plan
        room, taken, jobs = pool.room(self.tenant_id, self.slots), 0, []
        for delivery in due[: self.room()]:
            if taken < room:
                taken += (slots := int(delivery.size) // SLOT_BYTES + 1)
                self.in_flight[delivery.id] = read_at, pool, slots
                jobs.append(Job(self.plan, delivery, read_at))
        self.slots += taken
        pool.take(self.tenant_id, taken)
        # In order, nothing may be passed over, however late it committed.
        if jobs and not self.plan.settings.ordered:
            self.cursor = min(jobs[-1].delivery.position, (now - COMMIT_LAG, 0))
        return jobs

    def finish(self, jobs: list[Job]) -> None:
        self.used_at, freed, our_fault = monotonic(), defaultdict[Pool, int](int), Reason.OUR_FAULT
        for job in jobs:
            _, pool, slots = self.in_flight.pop(job.delivery.id)
            freed[pool] += slots
            if job.outcome.reason is our_fault:  # It is still queued.
                self.cursor, self.is_due = START, True
                if job.outcome not in (UNSENT, UNBUILT):
                    self.held_until = self.used_at + LINGER
        for pool, slots in freed.items():
            self.slots, pool.look_at = self.slots - slots, 0
            pool.take(self.tenant_id, -slots)
        # Its pace decides its pool, before its state is read again.
        if (last := jobs[-1]).outcome.reason is not our_fault:
            failures = 0 if last.succeeded else self.state.failure_count + 1
            last_ms = round(last.duration * 1000)
            self.state = self.state._replace(failure_count=failures, last_duration_ms=last_ms)
        if self.plan and self.plan.settings.rate_limit:
            self._finished_at.extend([self.used_at] * len(jobs))
