"""A worker's sockets and memory, shared first by how endpoints answer and then by tenant.

The unit is the slot: one request, with up to `SLOT_BYTES` of data.
"""

from collections import Counter, deque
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


def slots_for(payload_bytes: int) -> int:
    return payload_bytes // SLOT_BYTES + 1


class SlotPool:
    def __init__(self, pace: Pace, size: int) -> None:
        self.pace = pace
        self.size = size
        self.free = size
        # The ids of the subscriptions that wait for a turn, by tenant. Both are in order of turn.
        self.waiting: dict[int, dict[int, None]] = {}
        # Someone has begun to wait, or slots have come free, since the last turns were given.
        self.has_changed = False
        self._held_by_tenant: Counter[int] = Counter()

    @property
    def has_turns(self) -> bool:
        return self.has_changed and self.free > 0 and bool(self.waiting)

    @property
    def is_short(self) -> bool:
        """Whether someone waits for slots to come free."""
        return bool(self.waiting) and not self.has_turns

    def wait(self, tenant_id: int, subscription_id: int) -> None:
        self.waiting.setdefault(tenant_id, {})[subscription_id] = None
        self.has_changed = True

    def turns(self) -> Iterator[int]:
        """Takes out one subscription of each tenant that has room, and round again."""
        tenants = deque(self.waiting)
        while tenants and self.free > 0:
            tenant_id = tenants.popleft()
            if not self.room(tenant_id):
                continue
            subscriptions = self.waiting.pop(tenant_id)
            first = next(iter(subscriptions))
            del subscriptions[first]
            if subscriptions:
                self.waiting[tenant_id] = subscriptions
                tenants.append(tenant_id)
            yield first

    def room(self, tenant_id: int, held: int = 0) -> int:
        """The slots that a subscription which holds `held` may take.

        A tenant never holds more than it leaves free, so there is always room for another.
        """
        for_tenant = (self.free - self._held_by_tenant[tenant_id]) / 2
        for_subscription = SUBSCRIPTION_SLOTS * self.free / self.size - held
        return max(ceil(min(for_tenant, for_subscription)), 0)

    def take(self, tenant_id: int, slots: int) -> None:
        self.free -= slots
        self._held_by_tenant[tenant_id] += slots

    def give_back(self, tenant_id: int, slots: int) -> None:
        self.free += slots
        self.has_changed = True
        self._held_by_tenant[tenant_id] -= slots
        if not self._held_by_tenant[tenant_id]:
            del self._held_by_tenant[tenant_id]
