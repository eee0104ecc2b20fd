"""A figure counts only if the work behind it was done."""

import time
from collections.abc import Callable

from benchmarks.receiver.ledger import Totals

PATIENCE_SECONDS = 60


class NotDone(Exception):
    pass


def require(condition: object, problem: str) -> None:
    if not condition:
        raise NotDone(problem)


def wait_for(what: str, count: Callable[[], int], wanted: int, every: float = 0.05) -> float:
    """When the count was reached. Gives up once it has stood still for long."""
    last, moved_at = 0, time.time()
    while True:
        asked_at, current = time.time(), count()
        if current >= wanted:
            return asked_at
        if current > last:
            last, moved_at = current, asked_at
        require(asked_at - moved_at < PATIENCE_SECONDS, f"Stuck at {current} of {wanted} {what}.")
        time.sleep(every)


def require_delivered(totals: Totals, count: int) -> None:
    require(totals.distinct == count, f"{totals.distinct} deliveries arrived, not {count}.")
    require(not totals.duplicates, f"{totals.duplicates} deliveries arrived twice.")
    require(not totals.forged, f"{totals.forged} requests had a wrong signature or token.")
