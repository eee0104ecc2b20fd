"""From commit to arrival, on a cluster that is already running."""

from benchmarks.harness import cluster, pacing, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.databases import NAMES
from benchmarks.harness.results import Row, Target
from benchmarks.peers import released

ENDPOINTS = 50
EVENTS = 1000


def postgresql(bench: Bench) -> None:
    pacing.report(bench, "PostgreSQL", _measure(bench, "postgresql"), Target("at most", 50))
    if "released" in bench.peers:
        rows = released.own_benchmark(bench, ["latency"], bench.scale, len(bench.runs))
        p50, p99 = (rows[f"Commit to arrival: PostgreSQL, p{percent}"] for percent in (50, 99))
        details = {"p50 ms": p50.median, **p99.details}
        bench.report(Row(f"PostgreSQL, with {released.NAME}", "ms", p99.samples, details=details))


def polled(bench: Bench, vendor: str) -> None:
    pacing.report(bench, NAMES[vendor], _measure(bench, vendor), Target("at most", 250))


def _measure(bench: Bench, vendor: str) -> list[pacing.Latency]:
    with bench.databases.empty(vendor):
        subscribers = workload.subscribe(bench.receiver, ENDPOINTS)
        with cluster.settled(bench):
            pacing.measure(bench, subscribers, ENDPOINTS)  # Each endpoint has been called before.
            count = bench.scaled(EVENTS, least=100)
            return [pacing.measure(bench, subscribers, count) for _ in bench.runs]
