"""Events at a steady rate, timed from their commit to their arrival."""

import time
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier
from typing import NamedTuple

from django.db import connections

from benchmarks.harness import workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import PATIENCE_SECONDS
from benchmarks.harness.results import Row, Target, percentile
from benchmarks.harness.workload import Subscriber
from benchmarks.shop.webhooks import order_paid
from django_webhooks.models import database

RATE = 200
# As in a web server, one slow commit does not hold up the next.
THREADS = 4


class Latencies(NamedTuple):
    milliseconds: list[float]
    events_per_second: float


def emit_steadily(
    subscribers: Sequence[Subscriber], count: int, after_each: Callable[[int], None] | None = None
) -> dict[str, float]:
    """When each event's commit began, by id. So the flush to disk counts as latency."""
    committed: dict[str, float] = {}
    numbered = iter(list(enumerate(workload.orders(subscribers, count))))
    connected = Barrier(THREADS, timeout=PATIENCE_SECONDS)

    def emit() -> None:
        with closing(connections["default"]) as connection:
            connection.ensure_connection()
            connected.wait()
            started = time.monotonic()
            for number, order in numbered:
                time.sleep(max(started + number / RATE - time.monotonic(), 0))
                with database.atomic():
                    event = order_paid.emit(order)
                    committed[str(event.id)] = time.time()
                if after_each:
                    after_each(number)

    with ThreadPoolExecutor(THREADS) as pool:
        for thread in [pool.submit(emit) for _ in range(THREADS)]:
            thread.result()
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
        details = {"worst ms": max(max(run.milliseconds) for run in runs)} if percent == 99 else {}
        bench.report(Row(f"{name}, p{percent}", "ms", samples, target, details))
    kept_up = Target("at least", 0.95 * RATE, "or the latencies do not count")
    bench.report(Row(f"{name}, load", "events/s", [r.events_per_second for r in runs], kept_up))
