"""Events at a steady rate, timed from their commit to their arrival."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from threading import Barrier
from typing import NamedTuple

from django.db import connections

from benchmarks.harness import workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import PATIENCE_SECONDS, require
from benchmarks.harness.results import Row, Target, medians, percentile
from benchmarks.harness.workload import Subscriber
from benchmarks.shop.webhooks import order_paid
from django_webhooks.models import database

RATE = 200
# As in a web server, one slow commit does not hold up the next.
THREADS = 4
# An event that has not come this long after the last commit counts as arriving then.
WAIT_SECONDS = 10


class Latency(NamedTuple):
    p99: float
    details: dict[str, float]


def measure(
    bench: Bench, subscribers: Sequence[Subscriber], count: int, rate: float = RATE
) -> Latency:
    receiver = bench.receiver
    receiver.expect(workload.secrets_of(subscribers))
    committed = _emit_steadily(subscribers, count, rate)
    deadline = time.time() + WAIT_SECONDS
    while (totals := receiver.totals()).distinct < count and time.time() < deadline:
        time.sleep(0.05)
    require(not totals.forged, "A signature was wrong.")
    arrivals = receiver.arrivals()
    waits = [(arrivals.get(id_, deadline) - at) * 1000 for id_, at in committed.items()]
    details = {
        "p50 ms": percentile(waits, 50),
        "worst ms": max(waits),
        "not arrived": count - len(arrivals),
        "duplicates": totals.duplicates,
        "load %": 100 * (count - 1) / (max(committed.values()) - min(committed.values())) / rate,
    }
    return Latency(percentile(waits, 99), details)


def report(bench: Bench, name: str, runs: Sequence[Latency], target: Target) -> None:
    details = medians([run.details for run in runs])
    bench.report(Row(name, "ms", [run.p99 for run in runs], target, details))
    require(details["load %"] > 95, f"Only {details['load %']:.0f}% of the rate was emitted.")
    require(not details["duplicates"], "Some events arrived twice.")


def _emit_steadily(subscribers: Sequence[Subscriber], count: int, rate: float) -> dict[str, float]:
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
                time.sleep(max(started + number / rate - time.monotonic(), 0))
                with database.atomic():
                    event = order_paid.emit(order)
                    committed[str(event.id)] = time.time()

    with ThreadPoolExecutor(THREADS) as pool:
        for thread in [pool.submit(emit) for _ in range(THREADS)]:
            thread.result()
    return committed
