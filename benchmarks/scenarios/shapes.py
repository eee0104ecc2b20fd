"""The drain with other receivers, payloads, numbers of subscriptions and databases."""

from typing import Any

from benchmarks.harness import cluster, draining, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.draining import Drain, drain_empty, rate_row
from benchmarks.harness.workload import KB, Subscriber
from benchmarks.scenarios.backlog import BACKLOG, share_of_drain
from django_webhooks.models import clock

FAN_OUT = 1000
SUBSCRIPTIONS = 10_000
# By scenario: what it is called, its backlog, and how it differs from the plain drain.
UNTUNED: dict[str, tuple[str, int, dict[str, Any]]] = {
    "small-bodies": ("100 B bodies", 20_000, {"size": 100}),
    "large-bodies": ("200 KB bodies", 800, {"size": 200 * KB}),
    "hot-endpoint": ("a single endpoint", 15_000, {"endpoints": 1}),
    "closing": ("receivers that close every connection", 3000, {"behaviour": "close"}),
    "hosts": ("1,000 hosts", 15_000, {"endpoints": 1000, "hosts": 1000}),
    "drain-mariadb": ("MariaDB", 15_000, {"vendor": "mysql"}),
    "drain-sqlite": ("SQLite", 15_000, {"vendor": "sqlite"}),
}


def slow_receivers(bench: Bench) -> None:
    target, count = share_of_drain(bench, 0.5), bench.scaled(BACKLOG)
    drains = [drain_empty(bench, count, endpoints=200, behaviour="slow") for _ in bench.runs]
    bench.report(rate_row("Drain: 200 endpoints that take 200 ms", drains, target))


def fan_out(bench: Bench) -> None:
    """So short a burst is measured on a running cluster, where no start-up can hide in it."""
    target, count = share_of_drain(bench, 0.5), bench.scaled(FAN_OUT, least=100)
    first, second = [], []
    for _ in bench.runs:
        with bench.databases.empty():
            subscribers = workload.subscribe(bench.receiver, count, tenants=1)
            with cluster.settled(bench) as pid:
                first.append(_one_event(bench, pid, subscribers))
                second.append(_one_event(bench, pid, subscribers))
    name = f"One event to {count:,} subscriptions"
    bench.report(rate_row(f"{name}: their first", first, target))
    bench.report(rate_row(f"{name}: the next", second, target))


def _one_event(bench: Bench, cluster_pid: int, subscribers: list[Subscriber]) -> Drain:
    since, count = clock.now(), len(subscribers)
    bench.receiver.expect(workload.secrets_of(subscribers))
    workload.emit_backlog(subscribers, 1)
    drain = draining.watch(bench, cluster_pid, count, draining.successes_since(since))
    draining.require_recorded(since, count)
    return drain


def many_subscriptions(bench: Bench) -> None:
    target, count = share_of_drain(bench, 0.5), bench.scaled(SUBSCRIPTIONS)
    drains = [drain_empty(bench, count, endpoints=count) for _ in bench.runs]
    bench.report(rate_row(f"{count:,} subscriptions with one event each", drains, target))


def untuned(bench: Bench, scenario: str) -> None:
    name, count, differences = UNTUNED[scenario]
    drains = [drain_empty(bench, bench.scaled(count), **differences) for _ in bench.runs]
    bench.report(rate_row(f"Untuned drain: {name}", drains))
