"""Delivery while another client holds a snapshot or a lock."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager

from django.db import connections

from benchmarks.harness import cluster, databases, draining, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import wait_for
from benchmarks.harness.results import Row, Target
from benchmarks.harness.workload import Load
from benchmarks.scenarios.drains import plain_drain

SNAPSHOT = Load(200_000)
LOCKED = Load(8000, behaviour="slow")
LOCK_SECONDS = 55
CONNECTIONS = """SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND backend_type = 'client backend'"""


def open_snapshot(bench: Bench) -> None:
    usual, load, drains = plain_drain(bench), bench.scaled_load(SNAPSHOT), []
    for _ in bench.runs:
        with bench.databases.empty():
            snapshot = _holding("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
            drains.append(draining.drain(bench, load, meanwhile=snapshot))
    name = f"A snapshot open for {load.deliveries:,} deliveries"
    half = Target("at least", usual.median / 2, "half of the drain")
    bench.report(draining.rate_row(name, drains, half))


def table_lock(bench: Bench) -> None:
    load, seconds, counts = LOCKED, bench.scaled(LOCK_SECONDS, least=10), []
    with bench.databases.empty():
        subscribers = workload.subscribe(bench.receiver, load.endpoints, load.behaviour)
        bench.receiver.expect(workload.secrets_of(subscribers))
        workload.emit_backlog(subscribers, load.deliveries)
        # Without the scheduler, whose tasks would add connections that are not for delivery.
        with cluster.started(bench, {"scheduler": False}):
            wait_for("arrivals", lambda: bench.receiver.totals().distinct, load.deliveries // 4)
            with _holding("BEGIN; LOCK TABLE django_webhooks_delivery"):
                for _ in range(seconds):
                    time.sleep(1)
                    counts.append(databases.scalar(CONNECTIONS) - 2)  # Two are the harness's.
            wait_for("arrivals", lambda: bench.receiver.totals().distinct, load.deliveries)
    fixed = Target("at most", max(counts[:5]), "as in the first 5 s")
    details = {"duplicates": bench.receiver.totals().duplicates}
    name = f"A cluster's database connections, with the deliveries locked for {seconds} s"
    bench.report(Row(name, "connections", [max(counts)], fixed, details))


@contextmanager
def _holding(sql: str) -> Iterator[None]:
    with closing(connections.create_connection("default")) as other:
        other.cursor().execute(sql)
        yield
