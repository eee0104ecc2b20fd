"""Draining a backlog, beside the peers."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from benchmarks.harness.bench import Bench
from benchmarks.harness.draining import Drain, drain_empty, rate_row
from benchmarks.harness.results import Row, Target
from benchmarks.harness.workload import KB, Load
from benchmarks.peers import celery_webhook, graphile, released

DRAIN = Load(80_000)
PRODUCTION = Load(12_000, endpoints=2000, hosts=2000, behaviour="mixed", size=(300, 20 * KB))
ONE_ENDPOINT = Load(15_000, endpoints=1)
CLOSING = Load(3000, behaviour="close")
CELERY_DELIVERIES = 1000

OURS = "django-webhooks"


class Peer(NamedTuple):
    name: str
    drain: Callable[[Bench, Load], Drain]
    # The slow ones are measured once, to keep the run short.
    once: bool = True


PEERS = {
    "graphile": Peer(graphile.NAME, graphile.drain, once=False),
    "released": Peer(released.NAME, released.drain),
    "celery": Peer("django-webhook on Celery", celery_webhook.drain),
}


def drain(bench: Bench) -> None:
    _compare(bench, "Drain", DRAIN, {"graphile": 2, "released": 1})


def production(bench: Bench) -> None:
    _compare(bench, "Like production", PRODUCTION, {"graphile": 2, "released": 2})


def one_endpoint(bench: Bench) -> None:
    _compare(bench, "One busy endpoint", ONE_ENDPOINT, {"released": 2})


def closing(bench: Bench) -> None:
    _compare(bench, "Receivers that close", CLOSING, {"released": 2})


def celery(bench: Bench) -> None:
    if "celery" in bench.peers:
        peer, load = PEERS["celery"], bench.scaled_load(Load(CELERY_DELIVERIES))
        bench.report(rate_row(f"Drain: {peer.name}", [peer.drain(bench, load) for _ in bench.runs]))


def plain_drain(bench: Bench) -> Row:
    """Measures it first, if this run has not."""
    name, load = f"Drain: {OURS}", bench.scaled_load(DRAIN)
    return bench.reported(name) or bench.report(rate_row(name, [drain_empty(bench, load)]))


def tune(bench: Bench) -> None:
    for load in (DRAIN, PRODUCTION):
        for tuning in graphile.CANDIDATES[load.behaviour]:
            drains = [graphile.drain(bench, bench.scaled_load(load), tuning) for _ in bench.runs]
            bench.report(rate_row(f"graphile-worker, {load.behaviour}: {tuning}", drains))


def _compare(bench: Bench, work: str, load: Load, factors: Mapping[str, float]) -> None:
    """`factors` says how many times each peer's rate is the target."""
    load, ours = bench.scaled_load(load), []
    theirs: dict[str, list[Drain]] = {key: [] for key in factors if key in bench.peers}
    # In turns, so that a slow minute of the machine falls on all of them.
    for _ in bench.runs:
        ours.append(drain_empty(bench, load))
        for key, drains in theirs.items():
            if not (drains and PEERS[key].once):
                drains.append(PEERS[key].drain(bench, load))
    bench.report(rate_row(f"{work}: {OURS}", ours))
    rows = {
        key: bench.report(rate_row(f"{work}: {PEERS[key].name}", theirs[key])) for key in theirs
    }
    for key, row in rows.items():
        ratios, target = [each.rate / row.median for each in ours], Target("at least", factors[key])
        bench.report(Row(f"{work}, against {PEERS[key].name}", "times", ratios, target))
