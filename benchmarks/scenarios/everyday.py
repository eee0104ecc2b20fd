"""What an event costs at the rates that most sites have, where few events share a statement."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from itertools import chain
from statistics import median

from benchmarks.harness import traffic
from benchmarks.harness.bench import Bench
from benchmarks.harness.results import Row, Target, medians
from benchmarks.harness.traffic import Cost, Sender
from benchmarks.peers import graphile
from benchmarks.scenarios.drains import OURS

STATEMENTS_RATE = 20

# A sender's runs, by rate.
Costs = dict[float, list[Cost]]


def everyday(bench: Bench) -> None:
    ours: Costs = {}
    theirs: Costs = {}
    for rate in bench.rates:
        ours[rate] = _measure(bench, traffic.ours(bench), rate)
        own = bench.report(_cpu_row(f"{rate:g} a second: {OURS}", ours[rate]))
        if "graphile" in bench.peers:
            theirs[rate] = _measure(bench, graphile.sender(bench, graphile.best_at(rate)), rate)
            peer = bench.report(_cpu_row(f"{rate:g} a second: {graphile.NAME}", theirs[rate]))
            ratios = [sample / peer.median for sample in own.samples]
            name = f"{rate:g} a second, against {graphile.NAME}"
            bench.report(Row(name, "times", ratios, Target("at most", 0.5)))
    if STATEMENTS_RATE in ours:
        counts = [sum(cost.statements.values()) for cost in ours[STATEMENTS_RATE]]
        name = f"Statements for each event, at {STATEMENTS_RATE} a second"
        bench.report(Row(name, "statements", counts, Target("at most", 6)))
    _report_bytes(bench, ours, theirs)
    _write_statements(bench, {OURS: ours, graphile.NAME: theirs})
    traffic.require_rate(chain(*ours.values(), *theirs.values()))


def seconds_needed(bench: Bench) -> float:
    return 2 * len(bench.runs) * len(bench.rates) * bench.seconds


def tune(bench: Bench) -> None:
    for rate in bench.rates:
        for tuning in graphile.EVERYDAY_CANDIDATES:
            costs = _measure(bench, graphile.sender(bench, tuning), rate)
            bench.report(_cpu_row(f"{rate:g} a second: {tuning}", costs))


def details_of(cost: Cost) -> dict[str, float]:
    return {
        "sender µs": cost.sender_cpu,
        "database µs": cost.database_cpu,
        "emit µs": cost.emit_cpu,
        "statements": sum(cost.statements.values()),
        "WAL bytes": cost.wal_bytes,
        "p50 ms": cost.p50_ms,
        "p99 ms": cost.p99_ms,
    }


def _measure(bench: Bench, started: AbstractContextManager[Sender], rate: float) -> list[Cost]:
    with started as sender, traffic.warmed_up(bench, sender) as site:
        return [site.measure(rate, bench.seconds) for _ in bench.runs]


def _cpu_row(name: str, costs: Sequence[Cost]) -> Row:
    details = medians([details_of(cost) for cost in costs])
    return Row(name, "µs", [cost.cpu for cost in costs], details=details)


def _report_bytes(bench: Bench, ours: Costs, theirs: Costs) -> None:
    """At the highest rate, since tables grow by whole pages."""
    rate = max(ours)
    target = None
    if theirs:
        bound = median(cost.wal_bytes for cost in theirs[rate])
        target = Target("at most", bound, f"as {graphile.NAME}")
    wal = [cost.wal_bytes for cost in ours[rate]]
    bench.report(Row(f"WAL for each event, at {rate:g} a second", "bytes", wal, target))
    stored = [cost.stored_bytes for cost in ours[rate]]
    name = "Stored for each event, with its delivery and attempt"
    bench.report(Row(name, "bytes", stored, Target("at most", 2000)))


def _write_statements(bench: Bench, senders: dict[str, Costs]) -> None:
    lines = []
    for name, costs in senders.items():
        for rate, runs in costs.items():
            lines.append(f"\n{name}, for each event at {rate:g} a second")
            for text, calls in runs[-1].statements.items():
                lines.append(f"{calls:8.3f}  {' '.join(text.split())}")
    (bench.output / "statements.txt").write_text("\n".join(lines) + "\n", encoding="utf-8")
