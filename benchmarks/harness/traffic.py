"""Events at a site's own pace, and all that they cost from `emit` to the recorded attempt."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import datetime
from random import Random
from typing import Any, NamedTuple

from django.db import connection
from django.utils import timezone

from benchmarks.harness import cluster, databases, processes, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require, require_delivered, wait_for
from benchmarks.harness.results import percentile
from benchmarks.harness.workload import Subscriber
from benchmarks.shop import documents
from benchmarks.shop.webhooks import order_paid
from django_webhooks.models import Attempt

TENANTS = 50
# As in a web server, each has a connection, and one slow commit does not hold up the next.
THREADS = 4
# Enough for Node to compile its hot code, as it has in a process that runs for days.
WARM_UP_RATE = 500
WARM_UP_SECONDS = 8
STATEMENTS = """SELECT query, sum(calls)::bigint FROM pg_stat_statements
    WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database())
    GROUP BY 1 ORDER BY 2 DESC"""


class Sender(NamedTuple):
    """One that is running, on the current database."""

    # The roots of its processes.
    pids: list[int]
    subscribers: Sequence[Subscriber]
    # Commits an order's event, and gives the id that the receiver will see.
    emit: Callable[[dict[str, Any]], str]
    attempts_since: Callable[[datetime], int]


class Cost(NamedTuple):
    """Of one event. CPU times are in µs."""

    emit_cpu: float
    sender_cpu: float
    database_cpu: float
    wal_bytes: float
    # Over all events so far, since a short time would use the room that a vacuum has freed.
    stored_bytes: float
    # How often each statement ran, by its text.
    statements: dict[str, float]
    # From the call of `emit` to the arrival.
    p50_ms: float
    p99_ms: float
    # The share of the rate that was reached, which a busy machine lowers.
    load: float

    @property
    def cpu(self) -> float:
        return self.sender_cpu + self.database_cpu


class Reading(NamedTuple):
    sender_seconds: float
    database_seconds: float
    wal_bytes: int


class Emitted(NamedTuple):
    id: str
    called_at: float
    cpu_seconds: float


@contextmanager
def ours(bench: Bench) -> Iterator[Sender]:
    def emit(order: dict[str, Any]) -> str:
        return str(order_paid.emit(order).id)

    def attempts_since(moment: datetime) -> int:
        return Attempt.objects.since(moment).count()

    with bench.databases.empty():
        subscribers = workload.subscribe_each(bench.receiver, TENANTS)
        with cluster.settled(bench) as pid:
            yield Sender([pid], subscribers, emit, attempts_since)


class Traffic:
    """Threads emit. This thread's connection only watches, so what it costs is left out."""

    def __init__(self, bench: Bench, sender: Sender, threads: ThreadPoolExecutor) -> None:
        self._bench = bench
        self._sender = sender
        self._threads = threads
        self._random = Random(0)
        self._bytes_at_first = databases.stored_bytes()
        self._events = 0

    def warm_up(self) -> None:
        """Leaves the tables as autovacuum has them on a site that has run for a while."""
        databases.execute("CREATE EXTENSION pg_stat_statements")
        databases.execute("SET pg_stat_statements.track = 'none'")
        self.measure(WARM_UP_RATE, self._bench.scaled(WARM_UP_SECONDS))
        databases.execute("VACUUM ANALYZE")

    def measure(self, rate: float, seconds: float) -> Cost:
        receiver = self._bench.receiver
        count = max(round(rate * seconds), 1)
        receiver.expect(workload.secrets_of(self._sender.subscribers))
        databases.execute("SELECT pg_stat_statements_reset()")
        before = self._read()
        since = timezone.now()
        emitted = self._emit_all(count, seconds)
        took = (timezone.now() - since).total_seconds()
        wait_for("arrivals", lambda: receiver.totals().distinct, count)
        wait_for("attempts", lambda: self._sender.attempts_since(since), count)
        after = self._read()
        self._events += count
        require_delivered(receiver.totals(), count)
        arrivals = receiver.arrivals()
        waits = [(arrivals[each.id] - each.called_at) * 1000 for each in emitted]
        return Cost(
            emit_cpu=sum(each.cpu_seconds for each in emitted) * 1e6 / count,
            sender_cpu=(after.sender_seconds - before.sender_seconds) * 1e6 / count,
            database_cpu=(after.database_seconds - before.database_seconds) * 1e6 / count,
            wal_bytes=(after.wal_bytes - before.wal_bytes) / count,
            stored_bytes=(databases.stored_bytes() - self._bytes_at_first) / self._events,
            statements={text: calls / count for text, calls in _statements()},
            p50_ms=percentile(waits, 50),
            p99_ms=percentile(waits, 99),
            load=seconds / took,
        )

    def _read(self) -> Reading:
        server_pid = self._bench.databases.postgres.pid
        own_pid = databases.scalar("SELECT pg_backend_pid()")
        return Reading(
            sender_seconds=sum(map(processes.tree_cpu_time, self._sender.pids)),
            database_seconds=processes.tree_cpu_time(server_pid, without=own_pid),
            wal_bytes=int(databases.scalar("SELECT pg_current_wal_insert_lsn() - '0/0'")),
        )

    def _emit_all(self, count: int, seconds: float) -> list[Emitted]:
        """At random moments and for random tenants, which are the same for every sender."""
        moments = sorted(self._random.uniform(0, seconds) for _ in range(count))
        futures = []
        started = time.monotonic()
        for moment in moments:
            store = self._random.choice(self._sender.subscribers).store
            order = documents.order(self._random, store)
            time.sleep(max(started + moment - time.monotonic(), 0))
            futures.append(self._threads.submit(self._emit, order))
        time.sleep(max(started + seconds - time.monotonic(), 0))
        return [future.result() for future in futures]

    def _emit(self, order: dict[str, Any]) -> Emitted:
        called_at = time.time()
        cpu_before = time.thread_time()
        id_ = self._sender.emit(order)
        return Emitted(id_, called_at, time.thread_time() - cpu_before)


@contextmanager
def warmed_up(bench: Bench, sender: Sender) -> Iterator[Traffic]:
    threads = ThreadPoolExecutor(THREADS)
    try:
        traffic = Traffic(bench, sender, threads)
        traffic.warm_up()
        yield traffic
    finally:
        threads.shutdown(cancel_futures=True)


def require_rate(costs: Iterable[Cost]) -> None:
    load = min(cost.load for cost in costs)
    require(load > 0.95, f"Only {load:.0%} of the rate was emitted.")


def _statements() -> list[tuple[str, int]]:
    with connection.cursor() as cursor:
        cursor.execute(STATEMENTS)
        return list(cursor.fetchall())
