"""Events at a steady rate, timed from their commit to their arrival."""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from benchmarks.harness import workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.results import Row, Target, percentile
from benchmarks.harness.workload import Subscriber
from benchmarks.shop.webhooks import order_paid
from django_webhooks.models import database

RATE = 200


class Latencies(NamedTuple):
    milliseconds: list[float]
    events_per_second: float


def emit_steadily(
    subscribers: Sequence[Subscriber], count: int, after_each: Callable[[int], None] | None = None
) -> dict[str, float]:
    """When each event's commit began, by id. So the flush to disk counts as latency."""
    committed, started = {}, time.monotonic()
    for number, order in enumerate(workload.orders(subscribers, count)):
        time.sleep(max(started + number / RATE - time.monotonic(), 0))
        with database.atomic():
            event = order_paid.emit(order)
            committed[str(event.id)] = time.time()
        if after_each:
            after_each(number)
    return committed


def latencies(committed: Mapping[str, float], arrivals: Mapping[str, Sequence[float]]) -> Latencies:
    seconds = max(committed.values()) - min(committed.values())
    milliseconds = [(arrivals[id_][0] - at) * 1000 for id_, at in committed.items()]
    return Latencies(milliseconds, (len(committed) - 1) / seconds)


def report(bench: Bench, name: str, runs: Sequence[Latencies], limits: Mapping[int, int]) -> None:
    """`limits` gives milliseconds by percentile."""
    for percent in (50, 99):
        samples = [percentile(run.milliseconds, percent) for run in runs]
        target = Target("at most", limits[percent]) if percent in limits else None
        details = {
            "worst ms": max(max(run.milliseconds) for run in runs),
            "lowest events/s": min(run.events_per_second for run in runs),
        }
        bench.report(Row(f"{name}, p{percent}", "ms", samples, target, details))
