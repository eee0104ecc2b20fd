"""Throwaway databases. The one in use is Django's default, here and in every process started."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import count
from pathlib import Path
from statistics import median
from typing import Any

import dj_database_url
import psutil
import psycopg
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.db import connection, connections
from django.db.utils import ConnectionHandler

from benchmarks.harness import postgres, processes
from benchmarks.harness.checks import require

NAMES = {"postgresql": "PostgreSQL", "mysql": "MariaDB", "sqlite": "SQLite"}
MARIADB_URL = os.environ.get("MARIADB_URL", "mysql://root@127.0.0.1/mysql")
# What a distant database adds to a round trip.
DISTANCE_MS = 1
CATALOGS = "SELECT string_agg(tablename, ', ') FROM pg_tables WHERE schemaname = 'pg_catalog'"
# Each selects a true value if a commit waits for the disk.
IS_DURABLE = {
    "postgresql": "SELECT current_setting('fsync') = 'on' "
    "AND current_setting('synchronous_commit') <> 'off'",
    "mysql": "SELECT @@innodb_flush_log_at_trx_commit = 1",
    "sqlite": "SELECT synchronous >= 2 FROM pragma_synchronous",
}


class Databases:
    def __init__(self, directory: Path, cleanup: ExitStack) -> None:
        self.versions: dict[str, str] = {}
        self.postgres = cleanup.enter_context(postgres.running())
        self._directory = directory
        self._cleanup = cleanup
        self._numbers = count(1)
        self._empty: str | None = None
        # The one that started processes connect to.
        self._port = self.postgres.port

    @contextmanager
    def empty(self, vendor: str = "postgresql") -> Iterator[str]:
        """With the tables made."""
        if vendor != "postgresql":
            with self._new(vendor) as name:
                self._migrate()
                yield name
            return
        if self._empty is None:
            self._empty = self._cleanup.enter_context(self._new(vendor))
            self._migrate()
            # Or autovacuum would do it later, at the cost of whatever is being measured.
            execute(f"VACUUM ANALYZE {scalar(CATALOGS)}")
        with self.copy(self._empty) as name:
            yield name

    @contextmanager
    def distant(self, milliseconds: float = DISTANCE_MS) -> Iterator[float]:
        """Processes reach the databases made in this block through a relay. The harness does not.

        Gives the milliseconds that the relay really adds to a round trip.
        """
        command = [sys.executable, "-m", "benchmarks.harness.relay", str(self.postgres.port)]
        with processes.running([*command, str(milliseconds)], stdout=subprocess.PIPE) as relay:
            assert relay.stdout
            self._port = int(relay.stdout.readline())
            try:
                yield self._round_trip_ms(self._port) - self._round_trip_ms(self.postgres.port)
            finally:
                self._port = self.postgres.port

    @contextmanager
    def copy(self, template: str) -> Iterator[str]:
        """Of a PostgreSQL database. Copying files leaves no writes for a later checkpoint."""
        with self._new("postgresql", f"TEMPLATE {template} STRATEGY FILE_COPY") as name:
            yield name

    @contextmanager
    def _new(self, vendor: str, options: str = "") -> Iterator[str]:
        name = f"webhooks_bench_{os.getpid()}_{next(self._numbers)}"
        connection.close()
        if vendor == "sqlite":
            path = self._directory / f"{name}.sqlite3"
            wal = {"init_command": "PRAGMA journal_mode=WAL"}
            _use({"ENGINE": "django.db.backends.sqlite3", "NAME": str(path), "OPTIONS": wal})
            yield name
            return
        url = MARIADB_URL if vendor == "mysql" else self.postgres.url
        server = dict(dj_database_url.parse(url, conn_max_age=None))
        options = "CHARACTER SET utf8mb4" if vendor == "mysql" else options
        _administer(server, f"CREATE DATABASE {name} {options}")
        try:
            database = {**server, "NAME": name}
            _use(database)
            if vendor == "postgresql":
                os.environ["BENCH_DATABASE"] = json.dumps({**database, "PORT": self._port})
            yield name
        finally:
            connection.close()
            force = "WITH (FORCE)" if vendor == "postgresql" else ""
            _administer(server, f"DROP DATABASE {name} {force}")

    def _round_trip_ms(self, port: int) -> float:
        seconds = []
        with psycopg.connect(self.postgres.url, port=port, autocommit=True) as client:
            for _ in range(200):
                started = time.perf_counter()
                client.execute("SELECT 1")
                seconds.append(time.perf_counter() - started)
        return median(seconds) * 1000

    def _migrate(self) -> None:
        call_command("migrate", run_syncdb=True, verbosity=0)
        name = NAMES[connection.vendor]
        require(scalar(IS_DURABLE[connection.vendor]), f"{name} does not flush its commits.")
        version = "sqlite_version" if connection.vendor == "sqlite" else "version"
        self.versions[name] = scalar(f"SELECT {version}()").removeprefix(name).split()[0]


def scalar(sql: str) -> Any:
    with connection.cursor() as cursor:
        cursor.execute(sql)
        return cursor.fetchone()[0]


def stored_bytes() -> int:
    """Of every table, with its indexes, and with the dead rows that no vacuum has freed yet."""
    return int(scalar("SELECT sum(pg_total_relation_size(relid)) FROM pg_stat_user_tables"))


def server_pids(*, background: bool = True) -> list[int]:
    """The processes that work for the current database, apart from this connection's."""
    if connection.vendor != "postgresql":
        names = ("mariadbd", "mysqld") if connection.vendor == "mysql" else ()
        return [p.pid for p in psutil.process_iter(["name"]) if p.info["name"] in names]
    shared = "datname IS NULL" if background else "false"
    sql = f"""SELECT array_agg(pid) FROM pg_stat_activity
        WHERE (datname = current_database() OR {shared}) AND pid <> pg_backend_pid()"""
    return list(scalar(sql))


def execute(sql: str, params: dict[str, Any] | None = None) -> None:
    with connection.cursor() as cursor:
        cursor.execute(sql, params)


def _use(database: dict[str, Any]) -> None:
    os.environ["BENCH_DATABASE"] = json.dumps(database)
    connections["default"] = ConnectionHandler({"default": database})["default"]
    connections.settings["default"] = connection.settings_dict
    ContentType.objects.clear_cache()


def _administer(server: dict[str, Any], sql: str) -> None:
    administrator = ConnectionHandler({"default": dict(server)})["default"]
    with administrator.cursor() as cursor:
        cursor.execute(sql)
    administrator.close()
