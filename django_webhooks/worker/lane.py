"""What a worker knows of one subscription. With one owner, its cap, rate and order are local."""

from collections import deque
from collections.abc import Sequence
from datetime import datetime, timedelta
from math import inf
from time import monotonic

from django_webhooks.queue.finding import Candidate
from django_webhooks.queue.reading import START, Due, Position
from django_webhooks.queue.recording import Health
from django_webhooks.transport import Reason
from django_webhooks.worker.job import UNBUILT, UNSENT, Job, Recipient
from django_webhooks.worker.slots import Pace, SlotPool

# In seconds.
SLOW_AFTER = 1.0
RATE_WINDOW = 1.0
REST_AFTER_FAULT = 2.0
# A transaction may commit after a later one. Reads look back this far, and sweeps find the rest.
COMMIT_LAG = timedelta(seconds=1)
# Before its settings are known, as much is read as most subscriptions allow.
FIRST_READ = 16


class Lane:
    def __init__(self, candidate: Candidate) -> None:
        self.id = candidate.id
        self.tenant_id = candidate.tenant_id
        self.recipient: Recipient | None = None
        self.is_leased = False
        # More may be due than has been read.
        self.is_due = False
        # It is due, but its own controls allow no more requests.
        self.is_blocked = False
        # Reads go on from here, since the index lists delivered rows until they are vacuumed.
        self.cursor = START
        # By delivery, oldest first. A job stays until it is recorded.
        self.in_flight: dict[int, Job] = {}
        self.slots = 0
        self.used_at = monotonic()
        self.rests_until = 0.0
        self._failure_count = candidate.failure_count
        self._excused_failures = 0
        self._last_duration_ms = candidate.last_duration_ms
        # When each request ended that still counts towards the rate limit.
        self._recent: deque[float] = deque()

    @property
    def pace(self) -> Pace:
        if self._last_duration_ms and self._last_duration_ms > SLOW_AFTER * 1000:
            return Pace.HANGING if self._failure_count else Pace.SLOW
        long_ago = monotonic() - SLOW_AFTER
        oldest = next(iter(self.in_flight.values()), None)
        if oldest and oldest.read_at < long_ago:
            return Pace.SLOW if self.used_at > long_ago else Pace.HANGING
        return Pace.UNTRIED if self._last_duration_ms is None else Pace.QUICK

    @property
    def is_idle(self) -> bool:
        """Whether another worker could take over now, and keep to the cap and the rate."""
        return not self.in_flight and not self._count_recent()

    def room(self) -> int:
        """How many more requests its own controls allow now."""
        if monotonic() < self.rests_until:
            return 0
        if not self.recipient:
            return FIRST_READ
        settings = self.recipient.settings
        most = 1 if settings.ordered else settings.max_in_flight
        if threshold := self.recipient.profile.disable_after_failures:
            # Exactly that many failures disable it, with none more on their way.
            counted = max(self._failure_count - self._excused_failures, 0)
            most = min(most, max(threshold - counted, 1))
        if settings.rate_limit:
            # Counted until a second after its answer, a request keeps to the limit by the
            # receiver's clock too, however long it took to connect.
            most = min(most, settings.rate_limit - self._count_recent())
        return max(most - len(self.in_flight), 0)

    def room_at(self) -> float:
        """When time alone may give it more room."""
        if monotonic() < self.rests_until:
            return self.rests_until
        return self._recent[0] + RATE_WINDOW if self._count_recent() else inf

    def rest(self) -> None:
        """After a fault of ours, which trying again at once would only repeat."""
        self.rests_until = monotonic() + REST_AFTER_FAULT

    def is_current(self, revision: int, now: datetime) -> bool:
        """Whether its recipient is that of this revision, with no secret that has expired."""
        if not self.recipient:
            return False
        is_same = self.recipient.settings.revision == revision
        return is_same and self.recipient.expires > now.timestamp()

    def adopt(self, recipient: Recipient) -> None:
        self.recipient = recipient
        self._failure_count = recipient.settings.failure_count
        self._excused_failures = recipient.settings.excused_failures

    def start(self, due: Sequence[Due], pool: SlotPool, read_at: float, now: datetime) -> list[Job]:
        """Counts as in flight as many of these as fit."""
        assert self.recipient
        free_slots = pool.room(self.tenant_id, self.slots)
        taken = 0
        jobs = []
        for delivery in due[: self.room()]:
            if taken >= free_slots:
                break
            job = Job(self.recipient, delivery, pool, read_at)
            self.in_flight[delivery.id] = job
            taken += job.slots
            jobs.append(job)
        if not jobs:
            return []
        self.slots += taken
        pool.take(self.tenant_id, taken)
        # In order, nothing may be passed over, however late it committed.
        if not self.recipient.settings.ordered:
            self.cursor = min(jobs[-1].delivery.position, Position(now - COMMIT_LAG, 0))
        return jobs

    def finish(self, jobs: Sequence[Job], health: Health | None) -> None:
        """Once they are recorded. `health` is None if the subscription is gone."""
        self.used_at = monotonic()
        for job in jobs:
            del self.in_flight[job.delivery.id]
            self.slots -= job.slots
            job.pool.give_back(self.tenant_id, job.slots)
            if not job.succeeded:
                self._after_failure(job, health)
        if self.recipient and self.recipient.settings.rate_limit:
            self._recent.extend([self.used_at] * len(jobs))
        if health:
            self._failure_count = health.failure_count
            self._excused_failures = health.excused_failures
            self._last_duration_ms = health.last_duration_ms

    def _after_failure(self, job: Job, health: Health | None) -> None:
        """A fault of ours, or a change of settings meanwhile, leaves its delivery due."""
        is_ours = job.outcome.reason is Reason.OUR_FAULT
        is_outdated = health and health.revision != job.recipient.settings.revision
        if is_ours or is_outdated:
            self.cursor = START
            self.is_due = True
        if is_ours and job.outcome not in (UNSENT, UNBUILT):
            self.rest()

    def _count_recent(self) -> int:
        while self._recent and self._recent[0] <= monotonic() - RATE_WINDOW:
            self._recent.popleft()
        return len(self._recent)
