"""Writes a run's figures into the manual and the README, between the comments that name them."""

import re
import textwrap
from collections.abc import Iterator

from benchmarks import chart, headlines, reporting
from benchmarks.harness.bench import Bench
from benchmarks.harness.draining import CPU_PARTS
from benchmarks.harness.processes import ROOT
from benchmarks.harness.results import Row, figure
from benchmarks.peers import graphile
from benchmarks.scenarios import SCENARIOS
from benchmarks.scenarios.drains import CELERY, OURS

PAGE = ROOT / "docs" / "performance.md"
README = ROOT / "README.md"
CHART = ROOT / "docs" / "images" / "drain.svg"
COST = ["sender µs", "database µs", "emit µs", "statements", "WAL bytes", "p99 ms"]
# The details that a table shows as columns.
COLUMNS = {
    "everyday": COST,
    "sustained": COST,
    "drains": [*CPU_PARTS, "connections"],
    "shapes": [*CPU_PARTS, "connections"],
    "latency": ["p50 ms", "worst ms"],
    "emitting": ["queries", "round trips"],
}


def write(bench: Bench) -> None:
    def fill(block: re.Match[str]) -> str:
        name = block[1]
        if name == "machine":
            text = _wrap(reporting.machine(bench))
        elif name == "headlines":
            text = "\n".join(_wrap(f"- {each}", "  ") for each in headlines.sentences(bench))
        else:
            text = "\n".join(_table(bench, name))
        return f"<!-- {name} -->\n\n{text}\n\n<!-- end -->"

    for path in (PAGE, README):
        page = path.read_text(encoding="utf-8")
        path.write_text(re.sub(r"<!-- (\w+) -->.*?<!-- end -->", fill, page, flags=re.S), "utf-8")
    senders = [OURS, graphile.NAME, CELERY]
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
    if failed := [name for name in names if name in bench.failures]:
        yield "\n" + _wrap(f"These scenarios did not finish: {_listed(failed)}.")
    if skipped := [name for name in names if name not in bench.rows]:
        yield "\n" + _wrap(f"These scenarios were left out of the run: {_listed(skipped)}.")


def _listed(names: list[str]) -> str:
    return ", ".join(f"`{name}`" for name in names)


def _wrap(text: str, indent: str = "") -> str:
    return textwrap.fill(text, 100, subsequent_indent=indent, break_on_hyphens=False)


def _target(row: Row) -> str:
    return f"{row.target}: **missed**" if row.verdict == "missed" else str(row.target or "")


def _line(cells: list[str]) -> str:
    return f"| {' | '.join(cells)} |"
