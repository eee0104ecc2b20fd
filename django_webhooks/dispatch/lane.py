"""One leased subscription. With a single owner, its cap, rate and order are local facts."""

from collections import deque
from time import monotonic

from django_webhooks.dispatch.capacity import Capacity, Pace
from django_webhooks.dispatch.job import Plan
from django_webhooks.models.sql.queue import Due, LeaseCheck

# In seconds.
SLOW_AFTER = 1.0
RATE_WINDOW = 1.0
HOLD_AFTER_FAULT = 2.0


class Lane:
    def __init__(self, capacity: Capacity) -> None:
        self.plan: Plan | None = None
        self.check: LeaseCheck | None = None
        # When each delivery set out, oldest first. It stays here until its result is recorded.
        self.in_flight: dict[int, float] = {}
        self.used_at = monotonic()
        self.renew_at = 0.0
        self.held_until = 0.0
        self._capacity = capacity
        self._share = 0
        self._finished_at: deque[float] = deque()

    @property
    def is_held(self) -> bool:
        return monotonic() < self.held_until

    @property
    def is_open(self) -> bool:
        return self.check is not None and self.check.is_open

    @property
    def pace(self) -> Pace:
        last_ms = self.check and self.check.last_duration_ms
        if self.check and last_ms and last_ms > SLOW_AFTER * 1000:
            return Pace.STALLED if self.check.failure_count else Pace.SLOW
        if self.in_flight and monotonic() - next(iter(self.in_flight.values())) > SLOW_AFTER:
            is_answering = monotonic() - self.used_at < SLOW_AFTER
            return Pace.SLOW if is_answering else Pace.STALLED
        return Pace.UNTRIED if last_ms is None else Pace.QUICK

    @property
    def recently_finished(self) -> int:
        """Requests that still count towards the rate limit."""
        while self._finished_at and self._finished_at[0] < monotonic() - RATE_WINDOW:
            self._finished_at.popleft()
        return len(self._finished_at)

    def room(self, unknown: int) -> int:
        """How many more requests may start now: `unknown`, until the settings have been read."""
        if self.is_held or not self._capacity.admits(self.pace, self._share):
            return 0
        if self.plan is None or self.check is None:
            return unknown
        settings, threshold = self.plan.settings, self.plan.profile.disable_after_failures
        limit = 1 if settings.ordered else settings.max_in_flight
        if settings.rate_limit:
            # Counted until a second after its answer, a request keeps to the limit by the
            # receiver's clock too, however long it took to connect.
            limit = min(limit, settings.rate_limit - self.recently_finished)
        if threshold:
            # Exactly that many failures disable it, with none more on their way.
            limit = min(limit, max(threshold - self.check.failure_count, 1))
        return max(limit - len(self.in_flight), 0)

    def start(self, due: list[Due]) -> list[Due]:
        """Counts as in flight as many of these as fit, and returns them."""
        pace, now, started = self.pace, monotonic(), []
        for delivery in due[: self.room(unknown=0)]:
            if not self._capacity.admits(pace, self._share):
                break
            self._share += self._capacity.take(delivery.id, delivery.size, pace)
            self.in_flight[delivery.id] = now
            started.append(delivery)
        return started

    def finish(self, delivery_id: int) -> None:
        del self.in_flight[delivery_id]
        self._share -= self._capacity.give_back(delivery_id)
        self.used_at = monotonic()
        if self.plan and self.plan.settings.rate_limit:
            self._finished_at.append(self.used_at)

    def hold(self) -> None:
        """After a fault of ours, which trying again at once would only repeat."""
        self.held_until = monotonic() + HOLD_AFTER_FAULT
