"""Faults of the database, the broker and the egress proxy."""

from random import Random
from time import time

from redis import Redis

from faults.injectors.receivers import in_mood
from faults.ledger.records import Fault
from faults.rig.postgres import query
from faults.rig.process import is_listening
from faults.rig.waiting import sleep
from faults.site import current_site
from faults.stage import Stage


def restart_database(stage: Stage, random: Random) -> Fault:
    return _take_database_down(stage, "database restarts", "fast", random.uniform(0, 3))


def crash_database(stage: Stage, random: Random) -> Fault:
    return _take_database_down(stage, "database crashes", "immediate", random.uniform(0, 3))


def drop_connections(stage: Stage, random: Random) -> Fault:
    with stage.holding_services():
        workers, start = stage.workers, time()
        for _ in range(3):
            query(
                """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"""
            )
            sleep(random.uniform(0.2, 0.8))
        return Fault("database connections dropped", start, time(), cuts=workers | stage.workers)


def empty_broker(stage: Stage, random: Random) -> Fault:
    """While retries wait, which is when a sender that keeps them in its broker loses them."""
    broker = Redis(unix_socket_path=str(current_site().path("broker.sock")))
    with in_mood(stage, stage.cast.parts["retrying"], "refuse", burst=3):
        start = time()
    with stage.holding_services(), broker:
        for _ in range(10):
            broker.flushall()
            sleep(0.1)
    return Fault("broker emptied", start, time())


def kill_proxy(stage: Stage, random: Random) -> Fault:
    with stage.holding_services():
        stage.proxy.require_running()
        behind_it, start = stage.dedicated.workers, time()
        stage.proxy.kill()
        sleep(random.uniform(2, 4))
        stage.proxy.start()
        stage.proxy.wait_until(lambda: is_listening(current_site().proxy_port))
    return Fault("egress proxy dies", start, time(), behind_it, stage.all_subscriptions)


def _take_database_down(stage: Stage, kind: str, mode: str, seconds: float) -> Fault:
    with stage.holding_services():
        workers, start = stage.workers, time()
        stage.postgres.stop(mode)
        sleep(seconds)
        stage.postgres.start()
    return Fault(kind, start, time(), workers, stage.all_subscriptions)
