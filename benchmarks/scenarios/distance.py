"""Delivery with the database on another machine. The events are still emitted beside it."""

from benchmarks.harness import pacing
from benchmarks.harness.bench import Bench
from benchmarks.harness.databases import DISTANCE_MS
from benchmarks.harness.draining import drain_empty, rate_row
from benchmarks.harness.results import Row, Target
from benchmarks.scenarios import latency
from benchmarks.scenarios.drains import DRAIN

FAR = f"{DISTANCE_MS} ms between the workers and PostgreSQL"


def latency_from_afar(bench: Bench) -> None:
    with bench.databases.distant() as added_ms:
        runs = latency.measure(bench, "postgresql")
    pacing.report(bench, FAR, runs, Target("at most", 20))
    bench.report(Row("What the relay added to a round trip", "ms", [added_ms]))


def drain_from_afar(bench: Bench) -> None:
    load = bench.scaled_load(DRAIN)
    near = []
    relayed = []
    far = []
    # In turns, so that a slow minute of the machine falls on all of them.
    for _ in bench.runs:
        near.append(drain_empty(bench, load))
        with bench.databases.distant():
            far.append(drain_empty(bench, load))
        with bench.databases.distant(milliseconds=0):
            relayed.append(drain_empty(bench, load))
    usual = bench.report(rate_row("The drain, for the next two rows", near))
    bench.report(rate_row(FAR, far, Target("at least", 0.8 * usual.median, "80% of it")))
    bench.report(rate_row("Through the same relay, with no delay", relayed))
