"""Whose turn it is, and the leases that go with it: claimed to send, renewed, and released."""

from collections.abc import Collection, Iterable
from datetime import timedelta
from time import monotonic

from django_webhooks.models import AT_ONCE
from django_webhooks.queue import leases, queue
from django_webhooks.worker.capacity import POOL_SLOTS, Pace, Pool
from django_webhooks.worker.peers import Peers
from django_webhooks.worker.queues import LINGER, RATE_WINDOW, Queue

BATCH = 512  # The most deliveries that one turn reads for a pool.
RECHECK = 0.05  # Seconds.


class Scheduler:
    def __init__(self, peers: Peers) -> None:
        self.queues: dict[int, Queue] = {}
        self.pools = {pace: Pool(slots) for pace, slots in POOL_SLOTS.items()}
        # The subscriptions that had something due while another worker held their lease.
        self.contested, self.leased, self._peers = set[int](), set[Queue](), peers

    def serves(self, subscription_id: int) -> bool:
        if self._peers.is_mine(subscription_id):
            return True
        # A queue goes to its new owner once nothing is in flight. That would stall a slow one.
        known = self.queues.get(subscription_id)
        return bool(known and known.in_flight and known.pace in (Pace.SLOW, Pace.HANGING))

    def notice(self, subscription_ids: Iterable[int]) -> None:
        """These may have something due."""
        served = set(filter(self.serves, subscription_ids))
        for id_ in served & self.queues.keys():
            self.set_due(self.queues[id_])
        self.rewind(queue.due_subscriptions([id_ for id_ in served if id_ not in self.queues]))

    def rewind(self, states: Iterable[queue.State]) -> None:
        """These have something due, perhaps before where their last read ended."""
        for state in states:
            if self.serves(state.id):
                found = self.queues.get(state.id) or self.queues.setdefault(state.id, Queue(state))
                found.cursor, found.is_due = queue.START, True
                # What is due may be only what is in flight. A hanging one can wait until that ends.
                if not found.in_flight or found.pace is not Pace.HANGING:
                    self.set_due(found)

    def set_due(self, each: Queue, is_due: bool = True) -> None:
        """One that is at its cap needs no turn until a request of its own has ended."""
        each.is_due = is_due
        if is_due and len(each.in_flight) < each.limit:
            self.pools[each.pace].wait(each.tenant_id, each.id)

    def choose(self, unserved: int) -> dict[Queue, int]:
        """The queues to read now, all leased, and how many deliveries of each."""
        chosen: dict[Queue, int] = {}
        for pace, pool in self.pools.items():
            if pool.is_wanted and monotonic() >= pool.look_at:
                pool.look_at = monotonic() + RECHECK
                # While many still wait for a first connection, more such would only go stale.
                if pace.answers or unserved < BATCH // 8:
                    chosen |= self._choose_from(pool, BATCH if pace.answers else BATCH // 4)
        self.claim(chosen)
        return {each: count for each, count in chosen.items() if each.renew_at}

    def _choose_from(self, pool: Pool, budget: int) -> dict[Queue, int]:
        share = max(budget // sum(map(len, pool.waiting.values())), 1)
        chosen, later = dict[Queue, int](), []
        for id_ in pool.turns():
            if not (each := self.queues.get(id_)) or not self.serves(id_):
                self._forget(id_)
                continue
            count = min(share, each.room(), pool.room(each.tenant_id, each.slots))
            if not count or self.pools[each.pace] is not pool:
                later.append(each)
                continue
            chosen[each], budget = count, budget - count
            pool.take(each.tenant_id, count)
            if budget <= 0:
                break
        for each, count in chosen.items():
            pool.take(each.tenant_id, -count)  # They are taken again once their sizes are known.
        for each in later:
            self.set_due(each)
        pool.look_at = 0 if budget <= 0 else monotonic() + RECHECK
        return chosen

    def claim(self, queues: Iterable[Queue]) -> None:
        """Takes or renews the leases that need it."""
        now = monotonic()
        needed = {each.id: each for each in queues if each.renew_at <= now}
        for id_ in leases.claim(needed, self._peers.worker, self._peers.now()):
            self.leased.add(held := needed.pop(id_))
            held.renew_at = now + leases.LEASE.total_seconds() / 3
        for each in needed.values():
            self.lose(each)

    def lose(self, each: Queue) -> None:
        """Its lease is not to be had now. The next poll tries again."""
        each.renew_at = 0
        self.contested.add(each.id)
        self._forget(each.id)

    def renew(self) -> None:
        self.claim([each for each in self.leased if each.in_flight])

    def release_idle(self, linger: float = LINGER) -> None:
        horizon, is_mine = monotonic() - linger, self._peers.is_mine
        idle = [each for each in self.leased if not each.in_flight]
        self.release([each for each in idle if each.used_at <= horizon or not is_mine(each.id)])

    def release(self, queues: Collection[Queue]) -> None:
        """The next owner knows nothing of recent requests, so it waits until they cannot count."""
        recent = {each.id for each in queues if each.in_flight or each.recently_finished}
        later = self._peers.now() + timedelta(seconds=RATE_WINDOW)
        leases.release({each.id for each in queues} - recent, self._peers.worker, AT_ONCE)
        leases.release(recent, self._peers.worker, later)
        for each in list(queues):
            self.leased.remove(each)
            each.renew_at = 0
            if not (each.is_due and self._peers.is_mine(each.id)):
                self._forget(each.id)

    def _forget(self, subscription_id: int) -> None:
        if each := self.queues.get(subscription_id):
            each.is_due = False
            if each not in self.leased:
                del self.queues[subscription_id]
