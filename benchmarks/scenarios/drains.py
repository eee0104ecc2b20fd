"""Draining a backlog, beside the peers."""

from benchmarks.harness.bench import Bench
from benchmarks.harness.draining import drain_empty, rate_row
from benchmarks.harness.results import Row, Target
from benchmarks.harness.workload import KB, Load
from benchmarks.peers import celery_webhook, graphile

DRAIN = Load(80_000)
PRODUCTION = Load(12_000, endpoints=2000, hosts=2000, behaviour="mixed", size=(300, 20 * KB))
ONE_ENDPOINT = Load(15_000, endpoints=1)
CLOSING = Load(3000, behaviour="close")
CELERY_DELIVERIES = 1000

OURS = "django-webhooks"
CELERY = "django-webhook on Celery"


def drain(bench: Bench) -> None:
    _compare(bench, "Drain", DRAIN)


def production(bench: Bench) -> None:
    _compare(bench, "Like production", PRODUCTION)


def one_endpoint(bench: Bench) -> None:
    _alone(bench, "One busy endpoint", ONE_ENDPOINT)


def closing(bench: Bench) -> None:
    _alone(bench, "Receivers that close", CLOSING)


def celery(bench: Bench) -> None:
    if "celery" in bench.peers:
        load = bench.scaled_load(Load(CELERY_DELIVERIES))
        drains = [celery_webhook.drain(bench, load) for _ in bench.runs]
        bench.report(rate_row(f"Drain: {CELERY}", drains))


def plain_drain(bench: Bench) -> Row:
    """Measures it first, if this run has not."""
    name, load = f"Drain: {OURS}", bench.scaled_load(DRAIN)
    return bench.reported(name) or bench.report(rate_row(name, [drain_empty(bench, load)]))


def tune(bench: Bench) -> None:
    for load in (DRAIN, PRODUCTION):
        for tuning in graphile.CANDIDATES[load.behaviour]:
            drains = [graphile.drain(bench, bench.scaled_load(load), tuning) for _ in bench.runs]
            bench.report(rate_row(f"graphile-worker, {load.behaviour}: {tuning}", drains))


def _alone(bench: Bench, work: str, load: Load) -> None:
    drains = [drain_empty(bench, bench.scaled_load(load)) for _ in bench.runs]
    bench.report(rate_row(f"{work}: {OURS}", drains))


def _compare(bench: Bench, work: str, load: Load) -> None:
    if "graphile" not in bench.peers:
        _alone(bench, work, load)
        return
    load = bench.scaled_load(load)
    ours = []
    theirs = []
    # In turns, so that a slow minute of the machine falls on both.
    for _ in bench.runs:
        ours.append(drain_empty(bench, load))
        theirs.append(graphile.drain(bench, load))
    bench.report(rate_row(f"{work}: {OURS}", ours))
    peer = bench.report(rate_row(f"{work}: {graphile.NAME}", theirs))
    ratios = [each.rate / peer.median for each in ours]
    bench.report(Row(f"{work}, against {graphile.NAME}", "times", ratios, Target("at least", 2)))
