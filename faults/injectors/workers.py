"""Faults of a cluster and its workers."""

import signal
from random import Random
from time import time

from django_q.tasks import async_task

from faults.host.sabotage import CLOCK_ERRORS, PAST_THE_LEASE
from faults.ledger.records import Fault
from faults.rig.cluster import Cluster
from faults.rig.postgres import query
from faults.rig.waiting import sleep, until
from faults.site import current_site
from faults.stage import Stage

# Seconds that a worker on its way out may still be recording.
EXIT_TAKES = 6
# Seconds for which the jobs that a dispatch thread had handed to the senders may still set out.
HANDED_OVER_FOR = 2


def kill_worker(stage: Stage, random: Random, cluster: Cluster) -> Fault:
    pid, start = _busy_worker(stage, random, cluster), time()
    cluster.signal(signal.SIGKILL, pid)
    fault = Fault("kill -9 of a worker", start, time(), cuts=frozenset({pid}))
    until(lambda: not cluster.owns(pid), "the worker to die")
    cluster.wait_for_workers()
    return fault


def kill_cluster(stage: Stage, random: Random, cluster: Cluster) -> Fault:
    _busy_worker(stage, random, cluster)
    workers, start = cluster.workers, time()
    cluster.kill()
    fault = Fault("kill -9 of a cluster", start, time(), cuts=workers)
    cluster.start_and_wait()
    return fault


def freeze_worker(stage: Stage, random: Random, cluster: Cluster) -> Fault:
    pid, start = _busy_worker(stage, random, cluster), time()
    cluster.signal(signal.SIGSTOP, pid)
    # Only what set out before this moment is excused, not what it may send on waking.
    fault = Fault("worker frozen past its lease", start, time(), cuts=frozenset({pid}))
    sleep(PAST_THE_LEASE)
    cluster.signal(signal.SIGCONT, pid)
    sleep(2)
    return fault


def end_thread(stage: Stage, random: Random, cluster: Cluster) -> Fault:
    return _hit_thread("dispatch thread dies", "thread-dies", _busy_worker(stage, random, cluster))


def stick_thread(stage: Stage, random: Random, cluster: Cluster) -> Fault:
    pid = _busy_worker(stage, random, cluster)
    fault = _hit_thread("dispatch thread sticks", "thread-sticks", pid)
    sleep(PAST_THE_LEASE - HANDED_OVER_FOR)
    return fault


def skew_clock(stage: Stage, random: Random, cluster: Cluster) -> Fault:
    pid, start = _busy_worker(stage, random, cluster), time()
    sabotage(random.choice(list(CLOCK_ERRORS)), pid)
    sleep(4)
    current_site().request("clock-right", pid).touch()
    return Fault("worker's clock is off", start, time())


def stop_dedicated(stage: Stage, random: Random) -> Fault:
    _busy_worker(stage, random, stage.dedicated)
    # It excuses no duplicate, and nothing that would may overlap it.
    with stage.holding_services():
        start = time()
        _stop(stage.dedicated)
    fault = Fault("graceful stop, dedicated cluster", start, time())
    stage.dedicated.start_and_wait()
    return fault


def stop_shared(stage: Stage, random: Random) -> Fault:
    _busy_worker(stage, random, stage.shared)
    workers, start = stage.shared.workers, time()
    _stop(stage.shared)
    fault = Fault("graceful stop, shared cluster", start, time(), cuts=workers)
    stage.shared.start_and_wait()
    return fault


def recycle(stage: Stage, random: Random) -> None:
    """Any task may be the one that recycles a worker, so `recyclings` does the counting."""
    _busy_worker(stage, random, stage.shared)
    before = len(recyclings())

    def has_recycled() -> bool:
        async_task("faults.host.tasks.chore")
        return len(recyclings()) > before

    until(has_recycled, "a worker to recycle")
    pid = min(recyclings()[-1].cuts)
    until(lambda: not stage.shared.owns(pid), "the recycled worker to exit")
    stage.shared.wait_for_workers()


def recyclings() -> list[Fault]:
    return [
        Fault("recycling", note["at"], note["at"] + EXIT_TAKES, cuts=frozenset({note["pid"]}))
        for note in current_site().notes("recycled")
    ]


def time_out_task(stage: Stage, random: Random) -> Fault:
    _busy_worker(stage, random, stage.shared)
    site = current_site()
    before = len(list(site.notes("overruns")))
    with stage.holding_services():  # Or the broker might be emptied of it.
        async_task("faults.host.tasks.overrun", timeout=1)
        [note] = until(lambda: list(site.notes("overruns"))[before:], "the task to start")
    start = time()
    until(lambda: not stage.shared.owns(note["pid"]), "django-q to end the worker")
    fault = Fault("host task times out", start, time(), cuts=frozenset({note["pid"]}))
    stage.shared.wait_for_workers()
    return fault


def sabotage(name: str, pid: int) -> None:
    """Has a process do this to itself, and waits until it has."""
    request = current_site().request(name, pid)
    request.touch()
    until(lambda: not request.exists(), f"process {pid} to act on {name}", every=0.01)


def _hit_thread(kind: str, name: str, pid: int) -> Fault:
    start = time()
    sabotage(name, pid)
    sleep(HANDED_OVER_FOR)
    return Fault(kind, start, time(), cuts=frozenset({pid}))


def _stop(cluster: Cluster) -> None:
    cluster.signal(signal.SIGTERM)
    cluster.wait_for_exit()


def _busy_worker(stage: Stage, random: Random, cluster: Cluster) -> int:
    """One that holds leases: a fault in an idle worker would prove nothing."""

    def holders() -> list[int]:
        with stage.holding_services():
            found = query(
                """SELECT DISTINCT pid FROM django_webhooks_worker w
                JOIN django_webhooks_endpoint ON worker = w.id
                WHERE leased_until > now() AND seen_at > now() - interval '2 s' ORDER BY pid"""
            )
        return [pid for (pid,) in found if cluster.owns(pid)]

    pids = until(holders, f"a worker of the {cluster.name} cluster to deliver", every=0.3)
    return pids[int(random.random() * len(pids))]
