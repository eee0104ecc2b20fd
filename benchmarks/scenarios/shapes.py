"""The drain with other receivers, payloads, numbers of subscriptions and databases."""

from statistics import median
from typing import NamedTuple

from django.db import transaction

from benchmarks.harness import cluster, databases, draining, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import wait_for
from benchmarks.harness.draining import Drain, drain_empty, rate_row
from benchmarks.harness.results import Target
from benchmarks.harness.workload import KB, Load, Subscriber
from benchmarks.scenarios.drains import DRAIN
from django_webhooks.models import clock

FAN_OUT = 1000
SURGE = Load(40_000)


class Shape(NamedTuple):
    name: str
    load: Load
    vendor: str = "postgresql"


SHAPES = {
    "slow": Shape("200 endpoints that take 200 ms", Load(30_000, endpoints=200, behaviour="slow")),
    "hosts": Shape("1,000 hosts", Load(15_000, endpoints=1000, hosts=1000)),
    "subscriptions": Shape(
        "10,000 subscriptions with one event each", Load(10_000, endpoints=10_000)
    ),
    "large-bodies": Shape("200 KB bodies", Load(800, size=200 * KB)),
    "drain-mariadb": Shape("MariaDB", Load(15_000), "mysql"),
    "drain-sqlite": Shape("SQLite", Load(15_000), "sqlite"),
}


def drain(bench: Bench, shape: str) -> None:
    name, load, vendor = SHAPES[shape]
    drains = [drain_empty(bench, bench.scaled_load(load), vendor) for _ in bench.runs]
    bench.report(rate_row(name, drains))


def oauth2(bench: Bench) -> None:
    load = bench.scaled_load(DRAIN)
    plain, drains = [], []
    # In turns, so that a slow minute of the machine falls on both.
    for _ in bench.runs:
        plain.append(drain_empty(bench, load).rate)
        drains.append(drain_empty(bench, load._replace(behaviour="oauth2")))
    target = Target("at least", 0.9 * median(plain), "90% of the drain beside it")
    bench.report(rate_row("An OAuth 2.0 token for each endpoint", drains, target))


def fan_out(bench: Bench) -> None:
    """So short a burst is measured on a running cluster, where no start-up can hide in it."""
    count = bench.scaled(FAN_OUT, least=100)
    first, second = [], []
    for _ in bench.runs:
        with bench.databases.empty():
            subscribers = workload.subscribe(bench.receiver, count, tenants=1)
            with cluster.settled(bench) as pid:
                first.append(_one_event(bench, pid, subscribers))
                second.append(_one_event(bench, pid, subscribers))
    name = f"One event to {count:,} subscriptions"
    bench.report(rate_row(f"{name}: their first", first))
    bench.report(rate_row(f"{name}: the next", second))


def surge(bench: Bench) -> None:
    """The workers have planned their statements while the tables were nearly empty."""
    load = bench.scaled_load(SURGE)
    drains = []
    for _ in bench.runs:
        with bench.databases.empty():
            subscribers = workload.subscribe(bench.receiver, load.endpoints)
            with cluster.settled(bench) as pid:
                _trickle(bench, subscribers)
                since = clock.now()
                bench.receiver.expect(workload.secrets_of(subscribers))
                with transaction.atomic():
                    workload.emit_backlog(subscribers, load.deliveries)
                recorded = draining.successes_since(since)
                drains.append(draining.watch(bench, pid, load.deliveries, recorded))
    bench.report(rate_row("A sudden backlog on a quiet site", drains))


def _trickle(bench: Bench, subscribers: list[Subscriber]) -> None:
    bench.receiver.expect(workload.secrets_of(subscribers))
    for round_ in range(8):
        since = clock.now()
        workload.emit_backlog(subscribers, 5)
        wait_for("attempts", draining.successes_since(since), 5)
        if round_ == 0:
            databases.execute("VACUUM ANALYZE")


def _one_event(bench: Bench, cluster_pid: int, subscribers: list[Subscriber]) -> Drain:
    since, count = clock.now(), len(subscribers)
    bench.receiver.expect(workload.secrets_of(subscribers))
    workload.emit_backlog(subscribers, 1)
    drain = draining.watch(bench, cluster_pid, count, draining.successes_since(since))
    draining.require_recorded(since, count)
    # It is too brief for the clock that counts CPU time.
    return drain._replace(details={"connections": drain.details["connections"]})
