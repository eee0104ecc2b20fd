"""Whose turn it is, and the leases that go with it: claimed to send, renewed, and released."""

from collections.abc import Collection, Iterable
from datetime import timedelta
from time import monotonic

from django_webhooks.dispatch.capacity import POOL_SLOTS, Pace, Pool
from django_webhooks.dispatch.peers import Peers
from django_webhooks.dispatch.queues import RATE_WINDOW, Queue
from django_webhooks.models import AT_ONCE
from django_webhooks.models.sql import leases, queue
from django_webhooks.models.sql.queue import START, State

# The most deliveries that one turn reads for a pool.
BATCH = 512
# In seconds. An idle lease is kept for a while, so that a steady trickle needs no new ones.
LINGER = 2.0
RECHECK = 0.05


class Scheduler:
    def __init__(self, peers: Peers) -> None:
        self.queues: dict[int, Queue] = {}
        self.pools = {pace: Pool(slots) for pace, slots in POOL_SLOTS.items()}
        # The subscriptions that had something due while another worker held their lease.
        self.contested: set[int] = set()
        self._leased: set[Queue] = set()
        self._peers = peers

    def serves(self, subscription_id: int) -> bool:
        if self._peers.is_mine(subscription_id):
            return True
        # A queue goes to its new owner once nothing is in flight. That would stall a slow one.
        known = self.queues.get(subscription_id)
        return bool(known and known.in_flight and known.pace in (Pace.SLOW, Pace.HANGING))

    def notice(self, subscription_ids: Iterable[int]) -> None:
        """These may have something due."""
        unknown = []
        for id_ in filter(self.serves, subscription_ids):
            if known := self.queues.get(id_):
                self.add(known)
            else:
                unknown.append(id_)
        if unknown:
            self.rewind(queue.due_subscriptions(unknown))

    def rewind(self, states: Iterable[State]) -> None:
        """These have something due, perhaps before where their last read ended."""
        for state in states:
            if self.serves(state.id):
                found = self.queues.get(state.id) or self.queues.setdefault(state.id, Queue(state))
                found.cursor, found.is_due = START, True
                # What is due may be only what is in flight. A hanging one can wait until that ends.
                if not found.in_flight or found.pace is not Pace.HANGING:
                    self.add(found)

    def add(self, due: Queue) -> None:
        """One that is at its cap needs no turn until a request of its own has ended."""
        due.is_due = True
        if len(due.in_flight) < due.limit:
            self.pools[due.pace].wait(due.tenant_id, due.id)

    def add_all_due(self) -> None:
        for each in self.queues.values():
            if each.is_due:
                self.add(each)

    def choose(self, unserved: int) -> dict[Queue, int]:
        """The queues to read now, all leased, and how many deliveries of each.

        `unserved` subscriptions still wait for a connection. More such would only go stale.
        """
        chosen: dict[Queue, int] = {}
        for pace, pool in self.pools.items():
            if not pool.waiting or pool.free <= 0 or monotonic() < pool.look_at:
                continue
            if pace.answers:
                chosen |= self._choose_from(pool, BATCH)
            elif unserved < BATCH // 8:
                chosen |= self._choose_from(pool, BATCH // 4)
            else:
                pool.look_at = monotonic() + RECHECK
        self.claim(chosen)
        for refused in [each for each in chosen if not each.renew_at]:
            del chosen[refused]
            self.contested.add(refused.id)
            self._forget(refused)
        return chosen

    def _choose_from(self, pool: Pool, budget: int) -> dict[Queue, int]:
        """One subscription of each tenant in turn, and round again while the batch has room."""
        share = max(budget // sum(map(len, pool.waiting.values())), 1)
        chosen: dict[Queue, int] = {}
        later: list[Queue] = []
        tenants = list(pool.waiting)
        for tenant_id in tenants:
            if budget <= 0 or pool.free <= 0:
                break
            if not pool.room(tenant_id):
                continue
            waiting = pool.waiting.pop(tenant_id)
            del waiting[id_ := next(iter(waiting))]
            if waiting:
                pool.waiting[tenant_id] = waiting
                tenants.append(tenant_id)
            if (each := self.queues.get(id_)) is None:
                continue
            if not self.serves(id_):
                self._forget(each)
            elif self.pools[each.pace] is pool and (
                count := min(share, each.room(), pool.room(tenant_id, each.slots))
            ):
                chosen[each] = count
                budget -= count
                pool.take(tenant_id, count)
            else:
                later.append(each)
        for each, count in chosen.items():
            pool.take(each.tenant_id, -count)  # They are taken again once their sizes are known.
        for each in later:
            self.add(each)
        pool.look_at = 0 if budget <= 0 else monotonic() + RECHECK
        return chosen

    def claim(self, queues: Iterable[Queue]) -> None:
        """Takes or renews the leases that need it."""
        now = monotonic()
        needed = {each.id: each for each in queues if each.renew_at <= now}
        held = set(leases.claim(needed, self._peers.worker, self._peers.clock.now()))
        for id_, each in needed.items():
            each.renew_at = now + leases.LEASE.total_seconds() / 3 if id_ in held else 0
            if id_ in held:
                self._leased.add(each)

    def renew(self) -> None:
        self.claim([each for each in self._leased if each.in_flight])

    def release_idle(self, *, leaving: bool = False) -> None:
        now, is_mine = monotonic(), self._peers.is_mine
        self._release(
            [
                each
                for each in self._leased
                if not each.in_flight
                and (leaving or not is_mine(each.id) or now > each.used_at + LINGER)
            ]
        )

    def release_all(self) -> None:
        self._release(list(self._leased))

    def _release(self, queues: Collection[Queue]) -> None:
        """The next owner knows nothing of recent requests, so it waits until they cannot count."""
        recent = {each.id for each in queues if each.in_flight or each.recently_finished}
        worker, now = self._peers.worker, self._peers.clock.now()
        leases.release({each.id for each in queues} - recent, worker, AT_ONCE)
        leases.release(recent, worker, now + timedelta(seconds=RATE_WINDOW))
        for each in queues:
            self._leased.remove(each)
            each.renew_at = 0
            if not each.is_due:
                self._forget(each)

    def _forget(self, idle: Queue) -> None:
        idle.is_due = False
        if idle not in self._leased:
            self.queues.pop(idle.id, None)
