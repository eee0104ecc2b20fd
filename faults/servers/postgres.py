"""A PostgreSQL server in a temporary folder."""

import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psycopg

from faults.environment import environment
from faults.servers.process import Process
from faults.servers.waiting import SetupError


def find_programs() -> Path | None:
    folders = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if shutil.which("pg_config"):
        folders.insert(0, Path(subprocess.getoutput("pg_config --bindir")))
    return next((folder for folder in folders if (folder / "initdb").exists()), None)


def connect() -> psycopg.Connection[tuple[Any, ...]]:
    env = environment()
    return psycopg.connect(
        host="127.0.0.1",
        port=env.database_port,
        user="postgres",
        dbname="postgres",
        password=env.password,
        autocommit=True,
        connect_timeout=10,
    )


def query(sql: str, *parameters: object) -> list[tuple[Any, ...]]:
    with connect() as connection:
        cursor = connection.execute(sql, parameters or None)
        return cursor.fetchall() if cursor.description else []


class Postgres:
    def __init__(self, programs: Path, folder: Path) -> None:
        self._programs, self._folder = programs, folder
        self._options: dict[str, Any] = {"cwd": folder}
        if os.geteuid() == 0:  # PostgreSQL refuses to run as root.
            shutil.chown(folder, "postgres")
            self._options |= {"user": "postgres", "group": "postgres", "extra_groups": []}
        self._server = self._program(
            "postgres",
            f"--port={environment().database_port}",
            "--listen_addresses=127.0.0.1",
            "--unix_socket_directories=",
            # The server crashes but the machine does not, so what it wrote is kept all the same.
            "--fsync=off",
        )

    def create(self) -> None:
        password = self._folder / "password"
        password.write_text(environment().password)
        password.chmod(0o644)
        options = "--username=postgres --auth=scram-sha-256 --encoding=UTF8 --no-locale --no-sync"
        self._program("initdb", f"--pwfile={password}", *options.split()).run()

    def start(self) -> None:
        self._server.start()
        self._server.wait_until(self._answers)

    def stop(self, mode: str) -> None:
        self._program("pg_ctl", "stop", f"--mode={mode}").run()
        self._server.wait_for_exit()

    def close(self) -> None:
        # Its children leave its process group, so it must be the one to end them.
        with suppress(SetupError):  # It may be down already.
            self._server.signal(signal.SIGQUIT)
        deadline = time.monotonic() + 20
        while self._server.is_running and time.monotonic() < deadline:
            time.sleep(0.05)
        self._server.kill()

    def _program(self, name: str, *arguments: str) -> Process:
        command = [str(self._programs / name), "-D", str(self._folder / "data"), *arguments]
        return Process(name, command, **self._options)

    def _answers(self) -> bool:
        try:
            return bool(query("SELECT 1"))
        except psycopg.OperationalError:
            return False


@contextmanager
def running_postgres() -> Iterator[Postgres]:
    programs = find_programs()
    if programs is None:
        raise SetupError("PostgreSQL's initdb was not found. Install the server.")
    with TemporaryDirectory(prefix="faults-postgres-") as folder:
        postgres = Postgres(programs, Path(folder))
        try:
            postgres.create()
            postgres.start()
            yield postgres
        finally:
            postgres.close()
