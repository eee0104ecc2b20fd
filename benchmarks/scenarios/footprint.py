"""A worker's memory under load, and its CPU at rest."""

import time

import psutil

from benchmarks.harness import cluster, draining, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require, wait_for
from benchmarks.harness.draining import PEAK, drain_empty
from benchmarks.harness.results import Row, Target
from benchmarks.harness.workload import Load
from django_webhooks.models import clock

BACKLOG = 6000
# More than two workers could hold within the limit.
HUGE_PAYLOADS = 450
MIB = 1024 * 1024
LIMIT = Target("at most", 200)
IDLE_SUBSCRIPTIONS = 1000
IDLE_SECONDS = 4


def memory(bench: Bench) -> None:
    count, peaks = bench.scaled(BACKLOG), []
    for backlog in (count, 10 * count):
        samples = [drain_empty(bench, Load(backlog)).details[PEAK] for _ in bench.runs]
        peaks.append(
            bench.report(Row(f"Worker memory: backlog of {backlog:,}", "MB", samples, LIMIT))
        )
    growth = [sample / peaks[0].median for sample in peaks[1].samples]
    flat = Target("at most", 1.2, "flat")
    bench.report(Row("Worker memory: at ten times the backlog", "times", growth, flat))


def huge_payloads(bench: Bench) -> None:
    count = bench.scaled(HUGE_PAYLOADS)
    # Slow receivers keep as many in flight as the worker allows.
    drains = [drain_empty(bench, Load(count, size=MIB, behaviour="slow")) for _ in bench.runs]
    samples = [drain.details[PEAK] for drain in drains]
    details = {"lowest deliveries/s": min(drain.rate for drain in drains)}
    bench.report(Row(f"Worker memory: {count} payloads of 1 MiB", "MB", samples, LIMIT, details))


def idle(bench: Bench) -> None:
    count = bench.scaled(IDLE_SUBSCRIPTIONS)
    with bench.databases.empty():
        since, subscribers = clock.now(), workload.subscribe(bench.receiver, count)
        bench.receiver.expect(workload.secrets_of(subscribers))
        workload.emit_backlog(subscribers, count)
        with cluster.settled(bench):
            wait_for("attempts", draining.successes_since(since), count)
            workers = [psutil.Process(pid) for pid in cluster.worker_pids()]
            samples = [_busiest_percent(workers) for _ in bench.runs]
            # A dead dispatcher would be idle too.
            workload.emit_backlog(subscribers, count)
            wait_for("attempts", draining.successes_since(since), 2 * count)
            require(all(worker.is_running() for worker in workers), "A worker was replaced.")
    name = f"Idle worker, with {count:,} subscriptions"
    bench.report(Row(name, "% of a core", samples, Target("at most", 2)))


def _busiest_percent(workers: list[psutil.Process]) -> float:
    before = {worker: sum(worker.cpu_times()[:2]) for worker in workers}
    time.sleep(IDLE_SECONDS)
    spent = max(sum(worker.cpu_times()[:2]) - before[worker] for worker in workers)
    return spent / IDLE_SECONDS * 100
