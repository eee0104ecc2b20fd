"""Faults of the database, the broker, the egress proxy and the resolver."""

from collections import Counter
from contextlib import closing
from random import Random
from time import time

from redis import Redis

from django_webhooks import subscriptions
from django_webhooks.models import Subscription
from faults.checker.records import Fault
from faults.customers import url_of
from faults.environment import environment
from faults.host.injection import DOMAIN, PAST_THE_LEASE, RESOLVER_DOWN
from faults.host.models import Order
from faults.injectors.receivers import behaving
from faults.servers.postgres import connect, query
from faults.servers.process import is_listening
from faults.servers.waiting import sleep, until
from faults.system import System

# Of one delivery process: for the queue, for notifications and for the host's signal receivers.
MOST_CONNECTIONS = 3
SNAPSHOT_SECONDS = 20


def restart_database(system: System, random: Random) -> Fault:
    return _take_database_down(system, "database restarts", "fast", random.uniform(0, 3))


def crash_database(system: System, random: Random) -> Fault:
    return _take_database_down(system, "database crashes", "immediate", random.uniform(0, 3))


def drop_connections(system: System, random: Random) -> Fault:
    with system.services_locked():
        senders, start = system.senders, time()
        for _ in range(3):
            query(
                """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
                WHERE backend_type = 'client backend' AND pid <> pg_backend_pid()"""
            )
            sleep(random.uniform(0.2, 0.8))
        return Fault(
            "database connections dropped", start, time(), interrupted=senders | system.senders
        )


def lock_deliveries(system: System, random: Random) -> Fault:
    with system.services_locked(), connect() as connection, connection.transaction():
        senders, start = system.senders, time()
        connection.execute("LOCK TABLE django_webhooks_delivery")
        sleep(PAST_THE_LEASE)
        names = Counter(name for (name,) in query("SELECT application_name FROM pg_stat_activity"))
    for pid in system.senders:
        if (count := names[str(pid)]) > MOST_CONNECTIONS:
            system.breach("too many connections", f"{count} of process {pid} at {time():.2f}")
    return Fault("deliveries table locked", start, time(), senders, system.all_subscriptions)


def hold_snapshot(system: System, random: Random) -> Fault:
    """As `pg_dump` does. Another fault may end it early."""
    with system.services_locked():
        connection, start = connect(), time()
        connection.execute("BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1")
    with closing(connection):
        sleep(SNAPSHOT_SECONDS)
    return Fault("snapshot held open", start, time())


def stop_resolver(system: System, random: Random) -> Fault:
    """The subscription moves to a new name, so that no open connection spares it the lookup."""
    env, [customer] = environment(), system.customers.groups["resolved"]
    host, start = f"name-{random.randrange(10**9)}.{DOMAIN}", time()
    env.path(RESOLVER_DOWN).touch()
    with system.services_locked():
        subscription = Subscription.objects.get(pk=customer.id)
        subscriptions.update(subscription, url=url_of(customer.subscriber.addresses[-1].path, host))
        Order.objects.create(store=customer.subscriber.tenant)
    until(lambda: {"host": host} in env.read_log("failed-lookups"), "a lookup to fail")
    sleep(3)  # Longer than all the attempts of its profile take.
    env.path(RESOLVER_DOWN).unlink()
    return Fault("resolver answers EAI_AGAIN", start, time(), blocked=frozenset({customer.id}))


def empty_broker(system: System, random: Random) -> Fault:
    """While retries wait, which is when a sender that keeps them in its broker loses them."""
    broker = Redis(unix_socket_path=str(environment().path("broker.sock")))
    with behaving(system, system.customers.groups["retrying"], "refuse", burst=3):
        start = time()
    with system.services_locked(), broker:
        for _ in range(10):
            broker.flushall()
            sleep(0.1)
    return Fault("broker emptied", start, time())


def kill_proxy(system: System, random: Random) -> Fault:
    with system.services_locked():
        system.proxy.require_running()
        behind_it, start = system.dedicated.senders, time()
        system.proxy.kill()
        sleep(random.uniform(2, 4))
        system.proxy.start()
        system.proxy.wait_until(lambda: is_listening(environment().proxy_port))
    return Fault("egress proxy dies", start, time(), behind_it, system.all_subscriptions)


def _take_database_down(system: System, kind: str, mode: str, seconds: float) -> Fault:
    with system.services_locked():
        senders, start = system.senders, time()
        system.postgres.stop(mode)
        sleep(seconds)
        system.postgres.start()
    return Fault(kind, start, time(), senders, system.all_subscriptions)
