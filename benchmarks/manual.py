"""Writes a run's tables into docs/performance.md, each between the comments that name it."""

import re
import textwrap
from collections.abc import Iterator

from benchmarks import chart, reporting
from benchmarks.harness.bench import Bench
from benchmarks.harness.draining import CPU_PARTS
from benchmarks.harness.processes import ROOT
from benchmarks.harness.results import Row, figure
from benchmarks.scenarios import SCENARIOS
from benchmarks.scenarios.drains import OURS, PEERS

PAGE = ROOT / "docs" / "performance.md"
CHART = ROOT / "docs" / "images" / "drain.svg"
# The details that a table shows as columns.
COLUMNS = {
    "everyday": ["sender µs", "database µs", "emit µs", "statements", "WAL bytes", "p99 ms"],
    "drains": [*CPU_PARTS, "connections"],
    "shapes": [*CPU_PARTS, "connections"],
    "latency": ["p50 ms", "worst ms"],
    "emitting": ["queries"],
}


def write(bench: Bench) -> None:
    def fill(block: re.Match[str]) -> str:
        name = block[1]
        if name == "machine":
            text = textwrap.fill(reporting.machine(bench), 100, break_on_hyphens=False)
        else:
            text = "\n".join(_table(bench, name))
        return f"<!-- {name} -->\n\n{text}\n\n<!-- end -->"

    page = PAGE.read_text(encoding="utf-8")
    PAGE.write_text(re.sub(r"<!-- (\w+) -->.*?<!-- end -->", fill, page, flags=re.S), "utf-8")
    senders = [OURS, *(peer.name for peer in PEERS.values())]
    if rates := {name: row.median for name in senders if (row := bench.reported(f"Drain: {name}"))}:
        CHART.write_text(chart.bars("Deliveries per second: 50 endpoints, 1 KB", rates) + "\n")


def _table(bench: Bench, table: str) -> Iterator[str]:
    columns = COLUMNS.get(table, [])
    names = [name for name, scenario in SCENARIOS.items() if scenario.table == table]
    yield _line(["Work", "Measured", "Spread", *columns, "Target"])
    yield f"|---|{'--:|' * (2 + len(columns))}---|"
    for name in names:
        for row in bench.rows.get(name, []):
            if row.in_manual:
                details = [figure(row.details[c]) if c in row.details else "" for c in columns]
                yield _line([row.name, row.measured, row.spread, *details, _target(row)])
    if missing := [name for name in names if name in bench.failures or name not in bench.rows]:
        yield f"\nThese scenarios did not finish: {', '.join(f'`{name}`' for name in missing)}."


def _target(row: Row) -> str:
    return f"{row.target}: **missed**" if row.verdict == "missed" else str(row.target or "")


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
