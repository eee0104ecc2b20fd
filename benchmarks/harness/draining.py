"""The one way in which every sender's rate is measured."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import NamedTuple

import psutil

from benchmarks.harness import cluster, databases, processes, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require, require_delivered, wait_for
from benchmarks.harness.results import Row, Target, medians
from benchmarks.harness.workload import Load
from django_webhooks.models import Attempt, Delivery, Status, clock
from django_webhooks.transport import Reason

CPU_PARTS = ["sender µs", "database µs", "receiver µs"]
PEAK = "peak MB"


class Drain(NamedTuple):
    rate: float
    details: dict[str, float]


def watch(bench: Bench, sender_pid: int, count: int, recorded: Callable[[], int]) -> Drain:
    """From the first arrival until the first attempt of every delivery is recorded.

    CPU time is read a moment after the first arrival, and divided by the arrivals since then.
    """
    receiver, sender = bench.receiver, psutil.Process(sender_pid)

    def arrived() -> int:
        require(sender.status() != psutil.STATUS_ZOMBIE, "The sender exited.")
        return receiver.totals().distinct

    def cpu() -> list[dict[int, float]]:
        parts = processes.family(sender_pid), databases.server_pids(), [receiver.process.pid]
        return list(map(processes.cpu_times, parts))

    wait_for("arrivals", arrived, 1, every=0.01)
    before, head_start = cpu(), arrived()
    wait_for("arrivals", arrived, count)
    ended_at = wait_for("attempts", recorded, count, every=0.005)
    after, totals = cpu(), receiver.totals()
    require_delivered(totals, count)
    details = {"deliveries": float(count), "connections": totals.connections}
    for part, spent in zip(CPU_PARTS, map(processes.cpu_spent, before, after), strict=True):
        details[part] = spent * 1e6 / max(count - head_start, 1)
    return Drain(count / (ended_at - totals.first_at), details)


def successes_since(moment: datetime) -> Callable[[], int]:
    return Attempt.objects.since(moment).filter(reason=Reason.OK).count


def require_recorded(since: datetime, count: int) -> None:
    attempts = Attempt.objects.since(since).count()
    require(attempts == count, f"{attempts} attempts were recorded, not {count}.")
    delivered = Delivery.objects.since(since).filter(status=Status.DELIVERED).count()
    require(delivered == count, f"{delivered} deliveries are marked delivered, not {count}.")


def drain(
    bench: Bench,
    load: Load,
    meanwhile: AbstractContextManager[None] | None = None,
) -> Drain:
    """Subscribes and emits in the current database, then starts a cluster."""
    since, count = clock.now(), load.deliveries
    subscribers = workload.subscribe(
        bench.receiver, load.endpoints, load.behaviour, hosts=load.hosts
    )
    if load.behaviour == "oauth2":
        workload.add_oauth2(subscribers)
    workload.emit_backlog(subscribers, count, load.size)
    bench.receiver.expect(workload.secrets_of(subscribers))
    first_attempts = Attempt.objects.since(since).filter(number=1)
    with meanwhile or nullcontext(), cluster.started(bench) as pid:
        result = watch(bench, pid, count, first_attempts.count)
        result.details[PEAK] = max(map(processes.peak_megabytes, cluster.worker_pids()))
    if load.behaviour != "mixed":
        require_recorded(since, count)
    return result


def drain_empty(bench: Bench, load: Load, vendor: str = "postgresql") -> Drain:
    """The same, in a new database."""
    with bench.databases.empty(vendor):
        return drain(bench, load)


def rate_row(name: str, drains: Sequence[Drain], target: Target | None = None) -> Row:
    details = medians([each.details for each in drains])
    return Row(name, "deliveries/s", [each.rate for each in drains], target, details)
