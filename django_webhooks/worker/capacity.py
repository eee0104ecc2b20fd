"""A worker's sockets and memory, shared first by how endpoints answer and then by tenant.

The unit is the slot: one request, with up to `SLOT_BYTES` of data.
"""

from collections import Counter
from collections.abc import Iterator
from enum import Enum, auto
from math import ceil

SLOT_BYTES = 6 * 1024
# What one subscription may hold of an empty pool. It shrinks as the pool fills.
SUBSCRIPTION_SLOTS = 128


class Pace(Enum):
    QUICK = auto()
    SLOW = auto()
    UNTRIED = auto()
    HANGING = auto()

    @property
    def answers(self) -> bool:
        return self in (Pace.QUICK, Pace.SLOW)


# Each pace has a pool to itself. Quick endpoints may start to hang with all that they hold.
POOL_SLOTS = {Pace.QUICK: 4096, Pace.SLOW: 1024, Pace.UNTRIED: 1024, Pace.HANGING: 512}


class Pool:
    def __init__(self, size: int) -> None:
        self.size = self.free = size
        # The ids of the subscriptions that wait for a turn, by tenant. Both are in order of turn.
        self.waiting: dict[int, dict[int, None]] = {}
        self.look_at = 0.0  # When to go through them again, if nothing changes before.
        self._by_tenant: Counter[int] = Counter()

    @property
    def is_wanted(self) -> bool:
        return bool(self.waiting) and self.free > 0

    def wait(self, tenant_id: int, subscription_id: int) -> None:
        self.waiting.setdefault(tenant_id, {})[subscription_id] = None
        self.look_at = 0

    def turns(self) -> Iterator[int]:
        """Takes out one subscription of each tenant that has room, and round again."""
        for tenant_id in (tenants := list(self.waiting)):
            if self.free > 0 and self.room(tenant_id):
                waiting = self.waiting.pop(tenant_id)
                del waiting[id_ := next(iter(waiting))]
                if waiting:
                    self.waiting[tenant_id] = waiting
                    tenants.append(tenant_id)
                yield id_

    def room(self, tenant_id: int, held: int = 0) -> int:
        """The slots that a subscription which holds `held` may take.

        A tenant never holds more than it leaves free, so there is always room for another.
        """
        for_tenant = (self.free - self._by_tenant[tenant_id]) / 2
        return max(ceil(min(for_tenant, SUBSCRIPTION_SLOTS * self.free / self.size - held)), 0)

    def take(self, tenant_id: int, slots: int) -> None:
        """A negative number gives slots back."""
        self.free -= slots
        self._by_tenant[tenant_id] += slots
        if not self._by_tenant[tenant_id]:
            del self._by_tenant[tenant_id]
