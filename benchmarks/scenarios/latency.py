"""From commit to arrival, on a cluster that is already running."""

from benchmarks.harness import cluster, draining, pacing, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require_delivered, wait_for
from benchmarks.harness.databases import NAMES
from benchmarks.harness.workload import Subscriber
from django_webhooks.models import clock

ENDPOINTS = 50
EVENTS = 1000
LIMITS = {"postgresql": {50: 10, 99: 50}, "mysql": {99: 250}, "sqlite": {99: 250}}


def latency(bench: Bench, vendor: str) -> None:
    with bench.databases.empty(vendor):
        subscribers = workload.subscribe(bench.receiver, ENDPOINTS)
        with cluster.settled(bench):
            _measure(bench, subscribers, ENDPOINTS)  # Each endpoint has been called before.
            count = bench.scaled(EVENTS, least=100)
            runs = [_measure(bench, subscribers, count) for _ in bench.runs]
    pacing.report(bench, f"Commit to arrival: {NAMES[vendor]}", runs, LIMITS[vendor])


def _measure(bench: Bench, subscribers: list[Subscriber], count: int) -> pacing.Latencies:
    since = clock.now()
    bench.receiver.expect(workload.secrets_of(subscribers))
    committed = pacing.emit_steadily(subscribers, count)
    wait_for("attempts", draining.successes_since(since), count)
    require_delivered(bench.receiver.totals(), count)
    draining.require_recorded(since, count)
    return pacing.latencies(committed, bench.receiver.arrivals())
