"""Faults that end a django-q worker. None of them may touch delivery."""

import signal
from collections.abc import Callable
from random import Random
from time import time

from django_q.tasks import async_task

from faults.checker.records import Fault
from faults.environment import environment
from faults.injectors.clusters import busy_sender
from faults.servers.cluster import PROCESSES, Cluster
from faults.servers.waiting import sleep, until
from faults.system import System


def recycle(system: System, random: Random) -> Fault:
    def run_tasks() -> None:
        workers = system.shared.task_workers
        until(lambda: _run(system, "finish_at_once") not in workers, "a worker to be recycled")

    return _end_worker(system, random, system.shared, "worker recycled", run_tasks)


def exceed_max_rss(system: System, random: Random) -> Fault:
    def run_task() -> None:
        _wait_for_exit(system.shared, _run(system, "exceed_max_rss"))

    return _end_worker(system, random, system.shared, "worker exceeds max_rss", run_task)


def time_out(system: System, random: Random) -> Fault:
    def run_task() -> None:
        _wait_for_exit(system.shared, _run(system, "overrun", timeout=1))

    return _end_worker(system, random, system.shared, "host task times out", run_task)


def kill_workers(system: System, random: Random, cluster: Cluster) -> Fault:
    def kill() -> None:
        for pid in cluster.task_workers:
            cluster.signal(signal.SIGKILL, pid)
            _wait_for_exit(cluster, pid)

    return _end_worker(system, random, cluster, "kill -9 of django-q's workers", kill)


def _end_worker(
    system: System, random: Random, cluster: Cluster, kind: str, end: Callable[[], None]
) -> Fault:
    busy_sender(system, random, cluster)
    senders, start = cluster.senders, time()
    end()
    cluster.wait_until_complete()
    sleep(2)  # Time for a new worker to start a delivery process, if it wrongly would.
    if cluster.senders != senders or len(senders) > PROCESSES:
        detail = f"{kind} at {start:.2f}: from {sorted(senders)} to {sorted(cluster.senders)}"
        system.breach("delivery processes changed", detail)
    return Fault(kind, start, time())


def _run(system: System, task: str, **options: int) -> int:
    """The pid of the worker that has started it."""
    before = len(list(environment().read_log("tasks")))
    with system.services_locked():  # Or the broker might be emptied of it.
        async_task(f"faults.host.tasks.{task}", **options)
        [entry] = until(lambda: list(environment().read_log("tasks"))[before:], "a task to start")
    return int(entry["pid"])


def _wait_for_exit(cluster: Cluster, pid: int) -> None:
    until(lambda: not cluster.owns(pid), "a django-q worker to end")
