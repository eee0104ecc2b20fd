"""Measures django-webhooks beside its peers, on Linux, with PostgreSQL 15 or later.

DATABASE_URL and MARIADB_URL name local servers on which databases may be created. The exit status
is 1 if a scenario failed to do its work; a missed target is only reported.
"""

import argparse
import logging
import os
import shlex
import time
import traceback
from collections.abc import Mapping
from contextlib import ExitStack
from pathlib import Path

from benchmarks import reporting
from benchmarks.harness.bench import Bench
from benchmarks.harness.databases import Databases
from benchmarks.harness.processes import ROOT
from benchmarks.receiver import remote
from benchmarks.scenarios import SCENARIOS, Scenario, drains


def main(scratch: Path) -> int:
    options = _parse()
    logging.getLogger("django-q").setLevel(logging.WARNING)
    chosen = {name: run for name, run in SCENARIOS.items() if name in (options.only or SCENARIOS)}
    options.output.mkdir(parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        bench = Bench(
            runs=range(options.runs),
            scale=options.scale,
            peers=options.peers,
            py_spy=options.py_spy,
            output=options.output.resolve(),
            scratch=scratch,
            cleanup=cleanup,
            databases=Databases(scratch, cleanup, keep=options.keep),
            receiver=cleanup.enter_context(remote.start(os.environ["BENCH_CA"])),
        )
        failed = _run(bench, {"tune": drains.tune} if options.tune else chosen)
    reporting.write(bench, failed)
    return 1 if failed else 0


def _run(bench: Bench, scenarios: Mapping[str, Scenario]) -> list[str]:
    """The names of those that failed."""
    failed, started = [], time.monotonic()
    for name, scenario in scenarios.items():
        print(f"\n== {name} (at {time.monotonic() - started:.0f} s)", flush=True)
        try:
            scenario(bench)
        except Exception:
            traceback.print_exc()
            failed.append(name)
    verdicts = [row.verdict for row in bench.rows]
    print(
        f"\n{verdicts.count('met')} targets met and {verdicts.count('MISSED')} missed "
        f"in {time.monotonic() - started:.0f} s. Failed scenarios: {', '.join(failed) or 'none'}."
    )
    return failed


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=SCENARIOS, metavar="NAME", help=", ".join(SCENARIOS))
    add("--runs", type=int, default=3, help="how many to take the median of (default: 3)")
    add("--scale", type=float, default=1.0, help="shrinks the workloads, for a quick try")
    peers = list(drains.PEERS)
    add("--peers", nargs="*", choices=peers, default=peers, help="default: all")
    add("--tune", action="store_true", help="sweeps the settings of graphile-worker instead")
    add("--keep", action="store_true", help="keeps the PostgreSQL and MariaDB databases")
    add(
        "--py-spy",
        nargs="?",
        const=[],
        type=shlex.split,
        metavar="OPTIONS",
        help="records one worker of each cluster, as in --py-spy='--gil --format=flamegraph'",
    )
    add("--output", type=Path, default=ROOT / "build" / "bench", help="default: build/bench")
    options = parser.parse_args()
    if options.runs < 1 or not options.scale > 0:
        parser.error("--runs and --scale must be above zero.")
    return options
