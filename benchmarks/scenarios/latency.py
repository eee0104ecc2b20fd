"""From commit to arrival, on a cluster that is already running."""

from benchmarks.harness import cluster, pacing, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.databases import NAMES
from benchmarks.harness.results import Target

ENDPOINTS = 50
EVENTS = 1000


def postgresql(bench: Bench) -> None:
    pacing.report(bench, "PostgreSQL", measure(bench, "postgresql"), Target("at most", 50))


def polled(bench: Bench, vendor: str) -> None:
    pacing.report(bench, NAMES[vendor], measure(bench, vendor), Target("at most", 250))


def measure(bench: Bench, vendor: str) -> list[pacing.Latency]:
    with bench.databases.empty(vendor):
        subscribers = workload.subscribe(bench.receiver, ENDPOINTS)
        with cluster.settled(bench):
            pacing.measure(bench, subscribers, ENDPOINTS)  # Each endpoint has been called before.
            count = bench.scaled(EVENTS, least=100)
            return [pacing.measure(bench, subscribers, count) for _ in bench.runs]
