"""Memory under load, and CPU at rest."""

import time
from collections.abc import Sequence

from benchmarks.harness import cluster, databases, draining, processes, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require, wait_for
from benchmarks.harness.draining import PEAK, drain_empty
from benchmarks.harness.results import Row, Target
from benchmarks.harness.workload import Load, Subscriber
from benchmarks.scenarios.drains import plain_drain
from django_webhooks.models import Endpoint, clock

# More than two processes could hold within the limit. Slow receivers keep the most in flight.
HUGE_PAYLOADS = Load(450, behaviour="slow", size=1024 * 1024)
MEMORY_LIMIT = Target("at most", 200)
IDLE_SUBSCRIPTIONS = 1000
DISABLED_SUBSCRIPTIONS = 30_000
IDLE_SECONDS = 6


def memory(bench: Bench) -> None:
    peak = plain_drain(bench).details[PEAK]
    bench.report(Row("Peak memory of a delivery process in the drain", "MB", [peak], MEMORY_LIMIT))
    load = bench.scaled_load(HUGE_PAYLOADS)
    peaks = [drain_empty(bench, load).details[PEAK] for _ in bench.runs]
    bench.report(Row(f"The same with {load.deliveries} bodies of 1 MiB", "MB", peaks, MEMORY_LIMIT))


def idle(bench: Bench) -> None:
    count = bench.scaled(IDLE_SUBSCRIPTIONS)
    with bench.databases.empty():
        _report_idle(bench, f"{count:,} subscriptions", workload.subscribe(bench.receiver, count))


def disabled(bench: Bench) -> None:
    count = bench.scaled(DISABLED_SUBSCRIPTIONS)
    with bench.databases.empty():
        stopped = workload.subscribe(bench.bad_receiver, count, "hang")
        Endpoint.objects.update(disabled_at=clock.now())
        workload.emit_backlog(stopped, count, size=100)
        healthy = workload.subscribe(bench.receiver, 1)
        databases.execute("ANALYZE")
        _report_idle(bench, f"{count:,} disabled subscriptions that have a queue", healthy)


def _report_idle(bench: Bench, what: str, healthy: Sequence[Subscriber]) -> None:
    def deliver_to_each() -> None:
        since = clock.now()
        workload.emit_backlog(healthy, len(healthy))
        wait_for("attempts", draining.successes_since(since), len(healthy))

    bench.receiver.expect(workload.secrets_of(healthy))
    # django-q's own polling of its broker is not a cost of delivery.
    with cluster.settled(bench, {"poll": 600, "scheduler": False}):
        deliver_to_each()
        time.sleep(2)
        pids = cluster.worker_pids()
        runs = [_idle_percent(pids) for _ in bench.runs]
        deliver_to_each()  # A dead process would be idle too.
        require(set(pids) == set(cluster.worker_pids()), "A delivery process was replaced.")
    details = {"processes": len(pids), "database %": runs[0][1]}
    name = f"Idle delivery processes and database, with {what}"
    bench.report(Row(name, "% of a core", list(map(sum, runs)), Target("at most", 2), details))


def _idle_percent(pids: list[int]) -> list[float]:
    """Of the delivery processes, and of their database connections."""
    groups = [pids, databases.server_pids(background=False)]
    before = list(map(processes.cpu_times, groups))
    time.sleep(IDLE_SECONDS)
    spent = map(processes.cpu_spent, before, map(processes.cpu_times, groups))
    return [seconds / IDLE_SECONDS * 100 for seconds in spent]
