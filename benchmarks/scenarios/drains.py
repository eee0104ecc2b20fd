"""Draining a backlog, beside the peers."""

from collections.abc import Callable, Mapping

from benchmarks.harness.bench import Bench
from benchmarks.harness.draining import STORED, Drain, drain_empty, rate_row
from benchmarks.harness.results import Row, Target
from benchmarks.harness.workload import KB, Load
from benchmarks.peers import celery_webhook, graphile, released

DRAIN = Load(100_000)
PRODUCTION = Load(16_000, endpoints=2000, hosts=2000, behaviour="mixed", size=(300, 20 * KB))
ONE_ENDPOINT = Load(15_000, endpoints=1)
CLOSING = Load(3000, behaviour="close")
CELERY_DELIVERIES = 1000

OURS = "django-webhooks"
PEERS: dict[str, tuple[str, Callable[[Bench, Load], Drain]]] = {
    "graphile": ("graphile-worker with undici", graphile.drain),
    "released": ("django-webhooks 0.1.0", released.drain),
    "celery": ("django-webhook on Celery", celery_webhook.drain),
}


def drain(bench: Bench) -> None:
    ours = _compare(bench, "Drain", DRAIN, {"graphile": 2, "released": 1})
    stored = [each.details[STORED] for each in ours]
    name = "Stored per 1 KB event, with its delivery and attempt"
    bench.report(Row(name, "bytes", stored, Target("at most", 2 * KB)))


def production(bench: Bench) -> None:
    _compare(bench, "Like production", PRODUCTION, {"graphile": 2, "released": 2})


def one_endpoint(bench: Bench) -> None:
    _compare(bench, "One busy endpoint", ONE_ENDPOINT, {"released": 2})


def closing(bench: Bench) -> None:
    _compare(bench, "Receivers that close", CLOSING, {"released": 2})


def celery(bench: Bench) -> None:
    name, measure = PEERS["celery"]
    if "celery" in bench.peers:
        load = bench.scaled_load(Load(CELERY_DELIVERIES))
        bench.report(rate_row(f"Drain: {name}", [measure(bench, load)]))


def plain_rate(bench: Bench) -> float:
    """Measures the drain first, if this run has not."""
    name = f"Drain: {OURS}"
    if row := bench.reported(name):
        return row.median
    return bench.report(rate_row(name, [drain_empty(bench, bench.scaled_load(DRAIN))])).median


def share_of_drain(bench: Bench, share: float) -> Target:
    return Target("at least", share * plain_rate(bench), f"{share:.0%} of the drain")


def tune(bench: Bench) -> None:
    for load in (DRAIN, PRODUCTION):
        for tuning in graphile.CANDIDATES[load.behaviour]:
            drains = [graphile.drain(bench, bench.scaled_load(load), tuning) for _ in bench.runs]
            bench.report(rate_row(f"graphile-worker, {load.behaviour}: {tuning}", drains))


def _compare(bench: Bench, work: str, load: Load, factors: Mapping[str, float]) -> list[Drain]:
    """`factors` says how many times each peer's rate is the target."""
    load, ours = bench.scaled_load(load), []
    theirs: dict[str, list[Drain]] = {peer: [] for peer in factors if peer in bench.peers}
    # In turns, so that a slow minute of the machine falls on all of them.
    for _ in bench.runs:
        ours.append(drain_empty(bench, load))
        for peer, drains in theirs.items():
            drains.append(PEERS[peer][1](bench, load))
    bench.report(rate_row(f"{work}: {OURS}", ours))
    for peer, drains in theirs.items():
        name = PEERS[peer][0]
        rate = bench.report(rate_row(f"{work}: {name}", drains)).median
        ratios = [each.rate / rate for each in ours]
        bench.report(
            Row(f"{work}, over {name}", "times", ratios, Target("at least", factors[peer]))
        )
    return ours
