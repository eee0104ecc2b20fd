"""Faults of a cluster and of its delivery processes."""

import signal
from random import Random
from time import time

from faults.checker.records import Fault
from faults.environment import environment
from faults.host.injection import CLOCK_ERRORS, LEASE, PAST_THE_LEASE
from faults.servers.cluster import Cluster
from faults.servers.postgres import query
from faults.servers.waiting import sleep, until
from faults.system import System


def kill_sender(system: System, random: Random, cluster: Cluster) -> Fault:
    with system.causing_takeover():
        pid, start = busy_sender(system, random, cluster), time()
        cluster.signal(signal.SIGKILL, pid)
    fault = Fault("kill -9 of a delivery process", start, time(), frozenset({pid}))
    _wait_for_replacement(cluster, pid)
    return fault


def stop_sender(system: System, random: Random, cluster: Cluster) -> Fault:
    pid = busy_sender(system, random, cluster)
    with system.services_locked():  # It cannot record its last requests without the database.
        start = time()
        cluster.signal(signal.SIGTERM, pid)
        until(lambda: not cluster.owns(pid), "the delivery process to stop")
    _wait_for_replacement(cluster, pid)
    return Fault("graceful stop of a delivery process", start, time())


def freeze_sender(system: System, random: Random, cluster: Cluster) -> Fault:
    with system.causing_takeover():
        pid, start = busy_sender(system, random, cluster), time()
        cluster.signal(signal.SIGSTOP, pid)
    # Only what was sent before this moment is excused, not what it may send on waking.
    fault = Fault("delivery process frozen past its lease", start, time(), frozenset({pid}))
    sleep(PAST_THE_LEASE)
    cluster.signal(signal.SIGCONT, pid)
    sleep(2)
    return fault


def block_event_loop(system: System, random: Random, cluster: Cluster) -> Fault:
    with system.causing_takeover():
        pid, start = busy_sender(system, random, cluster), time()
        inject("block", pid)
    fault = Fault("profile blocks past the lease", start, time(), frozenset({pid}))
    sleep(PAST_THE_LEASE + 2)
    return fault


def skew_clock(system: System, random: Random, cluster: Cluster) -> Fault:
    pid, start = busy_sender(system, random, cluster), time()
    inject(random.choice(list(CLOCK_ERRORS)), pid)
    sleep(4)
    environment().request("clock-right", pid).touch()
    return Fault("delivery process's clock is off", start, time())


def stop_cluster(system: System, random: Random, cluster: Cluster) -> Fault:
    busy_sender(system, random, cluster)
    with system.services_locked():
        start = time()
        cluster.signal(signal.SIGTERM)
        cluster.wait_for_exit()
    if cluster.senders:
        system.breach("delivery outlived its cluster", f"{cluster.name}, stopped at {start:.2f}")
    fault = Fault("graceful stop of a cluster", start, time())
    cluster.start_and_wait()
    return fault


def kill_cluster(system: System, random: Random, cluster: Cluster) -> Fault:
    with system.causing_takeover():
        busy_sender(system, random, cluster)
        senders, start = cluster.senders, time()
        cluster.kill()
    fault = Fault("kill -9 of a whole cluster", start, time(), senders)
    cluster.start_and_wait()
    return fault


def kill_main_process(system: System, random: Random, cluster: Cluster) -> Fault:
    """django-q's other processes live on, so delivery must notice by itself."""
    busy_sender(system, random, cluster)
    senders, start = cluster.senders, time()
    cluster.signal(signal.SIGKILL)
    until(lambda: not cluster.senders or time() > start + PAST_THE_LEASE, "delivery to end")
    if cluster.senders:
        detail = f"{cluster.name}, over {LEASE} s after the kill at {start:.2f}"
        system.breach("delivery outlived its cluster", detail)
    fault = Fault("kill -9 of a cluster's main process", start, time(), senders)
    cluster.start_and_wait()
    return fault


def inject(name: str, pid: int) -> None:
    """Asks a process for one of the faults in `host.injection`, and waits until it has begun."""
    request = environment().request(name, pid)
    request.touch()
    until(lambda: not request.exists(), f"process {pid} to act on {name}", every=0.01)


def busy_sender(system: System, random: Random, cluster: Cluster) -> int:
    """A delivery process that is sending: a fault in an idle one would prove nothing."""

    def holders() -> list[int]:
        with system.services_locked():
            found = query(
                """SELECT DISTINCT pid FROM django_webhooks_worker w
                JOIN django_webhooks_endpoint ON worker = w.id
                WHERE seen_at > now() - interval '2 s' AND last_success_at > now() - interval '5 s'
                ORDER BY pid"""
            )
        return [pid for (pid,) in found if cluster.owns(pid)]

    pids = until(holders, f"the {cluster.name} cluster to deliver", every=0.3)
    return pids[int(random.random() * len(pids))]


def _wait_for_replacement(cluster: Cluster, pid: int) -> None:
    until(lambda: not cluster.owns(pid), "the delivery process to end")
    cluster.wait_until_complete()
