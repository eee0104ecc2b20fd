"""Everything that is running, for the faults to act on."""

import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from threading import Lock

from django import db
from django.core.management import call_command

from faults import witness
from faults.cast import STORES, Cast
from faults.ledger.records import Books
from faults.rig.cluster import Cluster
from faults.rig.postgres import Postgres, running_postgres
from faults.rig.process import Process, is_listening, python
from faults.rig.waiting import RigError, until
from faults.site import current_site

EMITTERS = 3


@dataclass
class Stage:
    postgres: Postgres
    proxy: Process
    shared: Cluster
    dedicated: Cluster
    emitters: list[Process]
    cast: Cast
    books: Books
    _services: Lock = field(default_factory=Lock)

    @property
    def workers(self) -> frozenset[int]:
        return self.shared.workers | self.dedicated.workers

    @property
    def all_subscriptions(self) -> frozenset[int]:
        return frozenset(self.books.subscribers)

    @contextmanager
    def holding_services(self) -> Iterator[None]:
        """No other thread breaks the database or the proxy meanwhile."""
        until(lambda: self._services.acquire(timeout=1), "a turn at the database", 180, every=0)
        try:
            yield
        finally:
            db.connections.close_all()
            self._services.release()


@contextmanager
def set_stage(seed: int, rate: float, deletions: int) -> Iterator[Stage]:
    site = current_site()
    if not shutil.which("redis-server"):
        raise RigError("redis-server was not found. Install it.")
    with ExitStack() as stack:

        def start(process: Process) -> Process:
            stack.callback(process.kill)
            process.start()
            return process

        receiver = start(Process("receiver", python("faults.rig.receiver")))
        proxy = start(Process("proxy", python("faults.rig.proxy")))
        redis = ["redis-server", "--port", "0", "--save", "", "--unixsocket", "broker.sock"]
        broker = start(Process("broker", redis, cwd=site.folder))
        postgres = stack.enter_context(running_postgres())
        broker.wait_until(site.path("broker.sock").exists)
        receiver.wait_until(partial(is_listening, site.receiver_port))
        proxy.wait_until(partial(is_listening, site.proxy_port))

        stack.callback(db.connections.close_all)
        call_command("migrate", run_syncdb=True, verbosity=0)
        witness.install()
        clusters = Cluster(dedicated=False), Cluster(dedicated=True)
        for cluster in clusters:
            start(cluster)
        address = f"127.0.0.1:{site.web_port}"
        web = start(Process("web", python("django", "runserver", "--noreload", address)))
        cast = Cast(deletions)
        db.connections.close_all()
        web.wait_until(partial(is_listening, site.web_port))
        for cluster in clusters:
            cluster.wait_for_workers()

        emitter = partial(python, "django", "emit_orders")
        emitters = [
            start(Process(f"emitter-{n}", emitter(f"{seed}.{n}", str(rate / EMITTERS), *STORES)))
            for n in range(EMITTERS)
        ]
        yield Stage(postgres, proxy, *clusters, emitters, cast, Books({}, cast.subscribers, []))
        for process in receiver, broker, web:
            process.require_running()
