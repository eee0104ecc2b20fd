"""Everything that is running, for the faults to act on."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from threading import Lock
from time import monotonic

from django import db
from django.core.management import call_command

from faults import observations
from faults.checker.records import Breach, Records
from faults.customers import STORES, Customers
from faults.environment import environment
from faults.host.injection import PAST_THE_LEASE
from faults.servers.cluster import Cluster
from faults.servers.postgres import Postgres, running_postgres
from faults.servers.process import Process, is_listening, python
from faults.servers.waiting import SetupError, sleep, until

EMITTERS = 3


@dataclass
class System:
    postgres: Postgres
    proxy: Process
    shared: Cluster
    dedicated: Cluster
    emitters: list[Process]
    customers: Customers
    records: Records
    _services: Lock = field(default_factory=Lock)
    _takeover: Lock = field(default_factory=Lock)
    _taken_over_at: float = 0

    @property
    def senders(self) -> frozenset[int]:
        return self.shared.senders | self.dedicated.senders

    @property
    def all_subscriptions(self) -> frozenset[int]:
        return frozenset(self.records.subscribers)

    def breach(self, rule: str, detail: str) -> None:
        self.records.breaches.append(Breach(rule, detail))

    @contextmanager
    def services_locked(self) -> Iterator[None]:
        """No other thread breaks the database or the proxy meanwhile."""
        until(lambda: self._services.acquire(timeout=1), "a turn at the database", 180, every=0)
        try:
            yield
        finally:
            db.connections.close_all()
            self._services.release()

    @contextmanager
    def causing_takeover(self) -> Iterator[None]:
        """For faults that leave a lease to expire. In a chain, their waits would add up."""
        with self._takeover:
            sleep(self._taken_over_at - monotonic())
            yield
            self._taken_over_at = monotonic() + PAST_THE_LEASE + 1


@contextmanager
def start_system(seed: int, rate: float, deletions: int) -> Iterator[System]:
    env = environment()
    if not shutil.which("redis-server"):
        raise SetupError("redis-server was not found. Install it.")
    with ExitStack() as stack:

        def start(process: Process) -> Process:
            stack.callback(process.kill)
            process.start()
            return process

        receiver = start(Process("receiver", python("faults.servers.receiver")))
        proxy = start(Process("proxy", python("faults.servers.proxy")))
        redis = ["redis-server", "--port", "0", "--save", "", "--unixsocket", "broker.sock"]
        broker = start(Process("broker", redis, cwd=env.folder))
        postgres = stack.enter_context(running_postgres())
        broker.wait_until(env.path("broker.sock").exists)
        receiver.wait_until(partial(is_listening, env.receiver_port))
        proxy.wait_until(partial(is_listening, env.proxy_port))

        stack.callback(db.connections.close_all)
        call_command("migrate", run_syncdb=True, verbosity=0)
        observations.install()
        clusters = Cluster(dedicated=False), Cluster(dedicated=True)
        for cluster in clusters:
            start(cluster)
        address = f"127.0.0.1:{env.web_port}"
        web = start(Process("web", python("django", "runserver", "--noreload", address)))
        customers = Customers(deletions)
        db.connections.close_all()
        web.wait_until(partial(is_listening, env.web_port))
        for cluster in clusters:
            cluster.wait_until_complete()

        emitter = partial(python, "django", "emit_orders")
        emitters = [
            start(Process(f"emitter-{n}", emitter(f"{seed}.{n}", str(rate / EMITTERS), *STORES)))
            for n in range(EMITTERS)
        ]
        yield System(
            postgres, proxy, *clusters, emitters, customers, Records({}, customers.subscribers, [])
        )
        for process in receiver, broker, web:
            process.require_running()
