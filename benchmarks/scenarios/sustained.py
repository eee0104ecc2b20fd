"""Steady traffic while old rows are purged, for long enough that the tables stop growing."""

import sys
from collections.abc import Sequence
from datetime import timedelta
from statistics import mean
from typing import NamedTuple

from benchmarks.harness import databases, processes, traffic
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.results import Row, Target, figure, medians
from benchmarks.harness.traffic import Cost
from benchmarks.scenarios.everyday import details_of
from django_webhooks.models import Event

RATE = 500
# The run is measured in parts. The retention lasts two, so that a part's attempts can be counted.
PARTS = 20
RETAINED_PARTS = 2
PURGES_PER_RETENTION = 10
FLAT = Target("at most", 1.1)


class Part(NamedTuple):
    cost: Cost
    # At its end.
    megabytes: float


def sustained(bench: Bench) -> None:
    seconds = seconds_needed(bench) / PARTS
    retention = timedelta(seconds=seconds * RETAINED_PARTS)
    command = [sys.executable, "-m", "benchmarks.shop.purge", str(retention.total_seconds())]
    command.append(str(retention.total_seconds() / PURGES_PER_RETENTION))
    parts = []
    with (
        traffic.ours(bench) as sender,
        traffic.warmed_up(bench, sender) as site,
        processes.logging_to(bench.scratch / "purge.log", command) as purge,
    ):
        sender.pids.append(purge.pid)
        for number in range(1, PARTS + 1):
            part = Part(site.measure(RATE, seconds), databases.stored_bytes() / 1e6)
            require(purge.poll() is None, "The purge crashed.")
            parts.append(part)
            summary = f"{figure(part.cost.cpu)} µs, {figure(part.megabytes)} MB"
            print(f"Part {number} of {PARTS}: {summary}.", flush=True)
        kept = Event.objects.count() / (RATE * retention.total_seconds())
    _report(bench, parts[PARTS // 2 :], retention)
    name = "Events left at the end, against those within the retention"
    bench.report(Row(name, "times", [kept]))
    traffic.require_rate(part.cost for part in parts)


def seconds_needed(bench: Bench) -> float:
    return bench.minutes * 60


def _report(bench: Bench, half: Sequence[Part], retention: timedelta) -> None:
    cpu = [part.cost.cpu for part in half]
    sizes = [part.megabytes for part in half]
    name = (
        f"The second half of {bench.minutes:g} minutes at {RATE} a second, "
        f"with a retention of {retention.total_seconds():g} s"
    )
    details = medians([details_of(part.cost) for part in half])
    bench.report(Row(name, "µs", cpu, details=details))
    bench.report(Row("Its tables and indexes", "MB", sizes))
    bench.report(Row("Cost in the last quarter, against the third", "times", [_growth(cpu)], FLAT))
    bench.report(Row("Size, likewise", "times", [_growth(sizes)], FLAT))


def _growth(values: Sequence[float]) -> float:
    middle = len(values) // 2
    return mean(values[middle:]) / mean(values[:middle])
