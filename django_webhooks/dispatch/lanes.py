"""The leases that a worker holds: claimed when there is work, renewed, and released."""

from collections.abc import Collection, Iterable
from datetime import timedelta
from math import inf
from time import monotonic

from django_webhooks.dispatch.capacity import Capacity, Pace
from django_webhooks.dispatch.clock import SharedClock
from django_webhooks.dispatch.job import Plan
from django_webhooks.dispatch.lane import RATE_WINDOW, Lane
from django_webhooks.dispatch.roster import Roster
from django_webhooks.encryption import MissingKey
from django_webhooks.models import AT_ONCE
from django_webhooks.models.sql import leases, queue

# In seconds. An idle lane is kept for a while, so that a steady trickle needs no new leases.
RENEW_AFTER = 3.0
LINGER = 2.0


class Lanes(dict[int, Lane]):
    """By subscription id."""

    def __init__(self, roster: Roster, clock: SharedClock) -> None:
        super().__init__()
        self.capacity = Capacity()
        self._roster = roster
        self._clock = clock

    def serves(self, subscription_id: int) -> bool:
        if self._roster.is_mine(subscription_id):
            return True
        # A lane goes to its new owner once it is empty. Emptying a slow one would stall it.
        lane = self.get(subscription_id)
        return lane is not None and bool(lane.in_flight) and lane.pace >= Pace.SLOW

    def claim(self, subscription_ids: Collection[int]) -> list[int]:
        """Returns those that this worker now holds."""
        now = monotonic()
        needed = [id_ for id_ in subscription_ids if id_ not in self or self[id_].renew_at <= now]
        for id_ in leases.claim(needed, self._roster.worker, self._clock.now()):
            if id_ not in self:
                self[id_] = Lane(self.capacity)
            self[id_].renew_at = now + RENEW_AFTER
        return [id_ for id_ in subscription_ids if id_ in self and self[id_].renew_at > now]

    def refresh(self, subscription_ids: Collection[int]) -> dict[int, Plan]:
        """Reads what changed. Returns the plans of the subscriptions that may be sent to."""
        lease_checks = queue.lease_checks(subscription_ids, self._roster.worker)
        plans = {}
        for id_, check in lease_checks.items():
            lane = self[id_]
            lane.check = check
            if lane.plan and lane.plan.revision == check.revision:
                plans[id_] = lane.plan
        if outdated := lease_checks.keys() - plans.keys():
            for settings, secrets in queue.settings(outdated):
                try:
                    plan = Plan.open(lease_checks[settings.id].revision, settings, secrets)
                except (MissingKey, LookupError, ValueError) as error:
                    self._roster.report(str(error))
                else:
                    plans[settings.id] = self[settings.id].plan = plan
        for id_ in lease_checks.keys() - plans.keys():
            self[id_].hold()
        for id_ in set(subscription_ids) - lease_checks.keys():
            self[id_].renew_at = 0
        return plans

    def oldest_start(self) -> float:
        """When the oldest request in flight set out. Any thread may ask."""
        starts = (at for lane in list(self.values()) for at in list(lane.in_flight.values()))
        return min(starts, default=inf)

    def renew(self) -> None:
        self.claim([id_ for id_, lane in self.items() if lane.in_flight])

    def release_idle(self, *, leaving: bool = False) -> None:
        now = monotonic()
        self.release(
            [
                id_
                for id_, lane in self.items()
                if not lane.in_flight
                and (
                    leaving
                    or not self._roster.is_mine(id_)
                    or now > max(lane.used_at + LINGER, lane.held_until)
                )
            ]
        )

    def release(self, subscription_ids: Iterable[int]) -> None:
        """The next owner knows nothing of recent requests, so it waits until they cannot count."""
        settled: list[int] = []
        recent: list[int] = []
        for id_ in subscription_ids:
            lane = self[id_]
            (recent if lane.in_flight or lane.recently_finished else settled).append(id_)
        worker = self._roster.worker
        leases.release(settled, worker, AT_ONCE)
        leases.release(recent, worker, self._clock.now() + timedelta(seconds=RATE_WINDOW))
        for id_ in settled + recent:
            del self[id_]
