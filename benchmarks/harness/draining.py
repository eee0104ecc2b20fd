"""The one way in which every sender's rate is measured."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime
from typing import NamedTuple

import psutil
from django.db import connection

from benchmarks.harness import cluster, databases, processes, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require, require_delivered, wait_for
from benchmarks.harness.results import Row, Target, medians
from benchmarks.harness.workload import KB, Subscriber
from django_webhooks.models import Attempt, Delivery, Event, Status, clock
from django_webhooks.transport import Reason

PEAK = "worker peak MB"


class Drain(NamedTuple):
    rate: float
    details: dict[str, float]


def watch(bench: Bench, sender_pid: int, count: int, recorded: Callable[[], int] | None) -> Drain:
    """From the first arrival until the last one has arrived and, if the sender records, is stored.

    CPU time is read a moment after the first arrival, and divided by the arrivals since then.
    """
    receiver, sender = bench.receiver, psutil.Process(sender_pid)

    def arrived() -> int:
        require(sender.status() != psutil.STATUS_ZOMBIE, "The sender exited.")
        return receiver.totals().distinct

    def cpu() -> dict[str, float]:
        return {
            "sender": processes.cpu_seconds(processes.family(sender_pid)),
            "database": processes.cpu_seconds(processes.database_servers(connection.vendor)),
            "receiver": processes.cpu_seconds(processes.family(receiver.process.pid)),
        }

    wait_for("arrivals", arrived, 1, every=0.01)
    before, head_start = cpu(), arrived()
    ended_at = _wait_for_last(arrived, count, recorded)
    after, totals = cpu(), receiver.totals()
    require_delivered(totals, count)
    details = {"deliveries": float(count), "connections": totals.connections}
    for part in before:
        spent = after[part] - before[part]
        details[f"{part} CPU µs each"] = spent * 1e6 / max(count - head_start, 1)
    return Drain(count / ((ended_at or totals.last_at) - totals.first_at), details)


def _wait_for_last(
    arrived: Callable[[], int], count: int, recorded: Callable[[], int] | None
) -> float | None:
    wait_for("arrivals", arrived, count, every=0.05)
    return wait_for("attempts", recorded, count, every=0.005) if recorded else None


def successes_since(moment: datetime) -> Callable[[], int]:
    return Attempt.objects.since(moment).filter(reason=Reason.OK).count


def require_recorded(since: datetime, count: int) -> None:
    attempts = Attempt.objects.since(since).count()
    require(attempts == count, f"{attempts} attempts were recorded, not {count}.")
    delivered = Delivery.objects.since(since).filter(status=Status.DELIVERED).count()
    require(delivered == count, f"{delivered} deliveries are marked delivered, not {count}.")


def drain(
    bench: Bench,
    subscribers: Sequence[Subscriber],
    count: int,
    size: int = KB,
    meanwhile: AbstractContextManager[None] | None = None,
) -> Drain:
    """Emits a backlog, then starts a cluster."""
    since = clock.now()
    workload.emit_backlog(subscribers, count, size)
    bench.receiver.expect(workload.secrets_of(subscribers))
    with meanwhile or nullcontext(), cluster.started(bench) as pid:
        result = watch(bench, pid, count, successes_since(since))
        result.details[PEAK] = max(map(processes.peak_megabytes, cluster.worker_pids()))
    require_recorded(since, count)
    return result


def drain_empty(
    bench: Bench,
    count: int,
    *,
    endpoints: int = 50,
    behaviour: str = "ok",
    hosts: int = 1,
    size: int = KB,
    vendor: str = "postgresql",
) -> Drain:
    """The same, in a new database."""
    with bench.databases.empty(vendor):
        subscribers = workload.subscribe(bench.receiver, endpoints, behaviour, hosts=hosts)
        result = drain(bench, subscribers, count, size)
        if vendor == "postgresql":
            result.details["bytes stored each"] = _stored_bytes() / count
        return result


def _stored_bytes() -> int:
    """With indexes, and with the dead rows that no vacuum has freed yet."""
    tables = [model._meta.db_table for model in (Event, Delivery, Attempt)]
    return sum(databases.scalar(f"SELECT pg_total_relation_size('{table}')") for table in tables)


def rate_row(name: str, drains: Sequence[Drain], target: Target | None = None) -> Row:
    details = medians([each.details for each in drains])
    return Row(name, "deliveries/s", [each.rate for each in drains], target, details)
