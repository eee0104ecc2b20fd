"""A worker's threads and memory, shared out so that slow endpoints never get them all."""

from enum import IntEnum, auto
from time import monotonic

MAX_REQUESTS = 1024
MAX_BYTES = 24 * 1024 * 1024
# A quick endpoint may hang at any moment, with all that it holds.
SHARE_OF_FREE = 1 / 8
# Endpoints that time out together would all shake hands again together, and take the processor.
# In seconds: the gap between their requests, and how much unused time they may catch up on.
STALLED_GAP = 0.02
STALLED_CREDIT = 0.05


class Pace(IntEnum):
    QUICK = auto()
    UNTRIED = auto()
    SLOW = auto()
    STALLED = auto()  # Slow, and not answering.


# By an endpoint's pace, and whether it has a request in flight already: how full the worker may
# be in all, and how full with requests that are not known to be quick, for one more to start.
_CEILINGS = {
    (Pace.QUICK, False): (1.0, 1.0),
    (Pace.QUICK, True): (0.9, 1.0),
    (Pace.UNTRIED, False): (0.95, 0.85),
    (Pace.UNTRIED, True): (0.9, 0.25),
    (Pace.SLOW, False): (0.95, 0.7),
    (Pace.SLOW, True): (0.9, 0.35),
    (Pace.STALLED, False): (0.95, 0.7),
    (Pace.STALLED, True): (0.9, 0.1),
}


class Capacity:
    def __init__(self) -> None:
        self.quick_requests = 0
        self._shares: dict[int, tuple[int, bool]] = {}
        # In bytes, with each request counted as at least its part of the whole.
        self._used = 0
        self._used_slowly = 0
        self._next_stalled_at = 0.0

    def __len__(self) -> int:
        return len(self._shares)

    def admits(self, pace: Pace, held: int) -> bool:
        """Whether an endpoint that holds this much may start one more request."""
        in_all, slowly = _CEILINGS[pace, held > 0]
        return (
            self._used < in_all * MAX_BYTES
            and self._used_slowly < slowly * MAX_BYTES
            and held < (MAX_BYTES - self._used) * SHARE_OF_FREE
            and (pace is not Pace.STALLED or self._next_stalled_at <= monotonic())
        )

    def take(self, delivery_id: int, size: int, pace: Pace) -> int:
        if pace is Pace.STALLED:
            earliest = monotonic() - STALLED_CREDIT
            self._next_stalled_at = max(self._next_stalled_at, earliest) + STALLED_GAP
        share = self._shares[delivery_id] = max(size, MAX_BYTES // MAX_REQUESTS), pace is Pace.QUICK
        self._count(*share, sign=1)
        return share[0]

    def give_back(self, delivery_id: int) -> int:
        share = self._shares.pop(delivery_id)
        self._count(*share, sign=-1)
        return share[0]

    def _count(self, size: int, quick: bool, sign: int) -> None:
        self._used += sign * size
        if quick:
            self.quick_requests += sign
        else:
            self._used_slowly += sign * size
