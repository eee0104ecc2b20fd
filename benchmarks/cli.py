"""Measures django-webhooks beside its peers, on Linux, with PostgreSQL 15 or later.

It starts a PostgreSQL server of its own. MARIADB_URL names a local server on which databases may be
created. The exit status is 1 if a scenario failed to do its work; a missed target is only reported.
"""

import argparse
import logging
import os
import shlex
import signal
import time
import traceback
from contextlib import ExitStack
from itertools import chain
from pathlib import Path

from benchmarks import manual, reporting
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import NotDone
from benchmarks.harness.databases import Databases
from benchmarks.harness.processes import ROOT
from benchmarks.peers import celery_webhook, graphile
from benchmarks.receiver import remote
from benchmarks.scenarios import SCENARIOS, TUNINGS, Scenario

INSTALLERS = {
    "graphile": graphile.install,
    "celery": celery_webhook.install,
}


def main(scratch: Path) -> int:
    options = _parse()
    logging.getLogger("django-q").setLevel(logging.WARNING)
    for peer in [] if options.publish_only else options.peers:
        INSTALLERS[peer]()
    # Only loopback traffic follows. A system's own preferences would add a round trip to the
    # handshakes of the senders whose OpenSSL reads them, and not to the others'.
    os.environ["OPENSSL_CONF"] = os.devnull
    options.output.mkdir(parents=True, exist_ok=True)
    with ExitStack() as cleanup:
        bench = Bench(
            scale=options.scale,
            rates=options.rates,
            seconds=options.seconds,
            minutes=options.minutes,
            peers=options.peers,
            py_spy=options.py_spy,
            output=options.output.resolve(),
            scratch=scratch,
            cleanup=cleanup,
            databases=Databases(scratch, cleanup),
            receiver=cleanup.enter_context(remote.start(os.environ["BENCH_CA"])),
            bad_receiver=cleanup.enter_context(remote.start(os.environ["BENCH_CA"])),
        )
        if options.resume or options.publish_only:
            reporting.read(bench)
        started = time.monotonic()
        for name, scenario in _choose(bench, options).items():
            print(f"\n== {name} (at {time.monotonic() - started:.0f} s)", flush=True)
            bench.scenario, bench.runs = name, range(options.runs or scenario.runs)
            limit = options.timeout + round(scenario.seconds_needed(bench))
            _run(bench, scenario, limit if options.timeout and not options.tune else 0)
            reporting.write(bench)
        if options.publish or options.publish_only:
            manual.write(bench)
    verdicts = [row.verdict for row in chain(*bench.rows.values())]
    print(
        f"\n{verdicts.count('met')} targets met and {verdicts.count('missed')} missed in "
        f"{time.monotonic() - started:.0f} s. The results are in {bench.output}. "
        f"Failed scenarios: {', '.join(bench.failures) or 'none'}."
    )
    return 1 if bench.failures else 0


def _choose(bench: Bench, options: argparse.Namespace) -> dict[str, Scenario]:
    if options.publish_only:
        return {}
    if options.tune:
        return {options.tune: TUNINGS[options.tune]}
    left = [name for name in SCENARIOS if name not in bench.rows or name in bench.failures]
    return {name: SCENARIOS[name] for name in options.only or left if name not in options.skip}


def _run(bench: Bench, scenario: Scenario, seconds: int) -> None:
    def give_up(*_: object) -> None:
        raise NotDone(f"It took more than {seconds} s.")

    # Until it returns, so that an interrupted scenario is never taken for a whole one.
    bench.rows[bench.scenario], bench.failures[bench.scenario] = [], "It was interrupted."
    signal.signal(signal.SIGALRM, give_up)
    signal.alarm(seconds)
    started = time.monotonic()
    try:
        scenario.measure(bench)
        del bench.failures[bench.scenario]
    except Exception as error:
        traceback.print_exc()
        bench.failures[bench.scenario] = str(error).partition("\n")[0]
    finally:
        signal.alarm(0)
        bench.durations[bench.scenario] = round(time.monotonic() - started)


def _parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("--only", nargs="+", choices=SCENARIOS, metavar="NAME", help=", ".join(SCENARIOS))
    add("--skip", nargs="+", choices=SCENARIOS, default=[], metavar="NAME", help="leaves these out")
    add("--peers", nargs="*", choices=INSTALLERS, default=list(INSTALLERS), help="default: all")
    add("--runs", type=int, default=0, help="how many to take the median of (default: 1 to 7)")
    add("--scale", type=float, default=1.0, help="shrinks the workloads, for a quick try")
    add("--rates", nargs="+", type=float, default=[2, 20, 200], help="of `everyday`, a second")
    add("--seconds", type=float, default=60, help="of `everyday`, for each rate (default: 60)")
    add("--minutes", type=float, default=30, help="of `sustained` (default: 30)")
    add("--timeout", type=int, default=240, help="spare seconds for each scenario; 0 is no limit")
    add("--resume", action="store_true", help="keeps the last results, and runs what they lack")
    add("--publish", action="store_true", help="writes the figures of the manual and README")
    add("--publish-only", action="store_true", help="does that from the last results")
    add("--tune", choices=TUNINGS, help="sweeps the settings of graphile-worker instead")
    add(
        "--py-spy",
        nargs="?",
        const=[],
        type=shlex.split,
        metavar="OPTIONS",
        help="records one delivery process, as in --py-spy='--gil --format=raw'",
    )
    add("--output", type=Path, default=ROOT / "build" / "bench", help="default: build/bench")
    options = parser.parse_args()
    if min(options.runs, options.timeout) < 0:
        parser.error("--runs and --timeout cannot be negative.")
    if not min(options.scale, options.seconds, options.minutes, *options.rates) > 0:
        parser.error("Sizes, rates and lengths must be above zero.")
    if (options.publish or options.publish_only) and (options.scale != 1 or options.tune):
        parser.error("--publish takes only the scenarios at their full size.")
    return options
