"""A PostgreSQL server for this run alone, so that all its CPU time and WAL belong to a scenario.

It has the default settings, autovacuum and durable commits among them, and counts its statements.
"""

import os
import secrets
import shutil
import signal
import socket
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from benchmarks.harness import processes
from benchmarks.harness.checks import NotDone, require, wait_for
from faults.servers.postgres import find_programs

USER = "postgres"
# PostgreSQL refuses to run as root.
ACCOUNT: dict[str, Any] = (
    {"user": USER, "group": USER, "extra_groups": []} if os.geteuid() == 0 else {}
)


class Server(NamedTuple):
    pid: int
    port: int
    url: str


@contextmanager
def running() -> Iterator[Server]:
    programs = find_programs()
    if programs is None:
        raise NotDone("PostgreSQL's initdb was not found. Install the server.")
    password = secrets.token_hex()
    port = free_port()
    with TemporaryDirectory(prefix="webhooks-bench-postgres-") as name:
        folder = Path(name)
        _create(programs, folder, password)
        command = [
            str(programs / "postgres"),
            "-Ddata",
            f"--port={port}",
            "--listen_addresses=127.0.0.1",
            "--unix_socket_directories=",
            "--shared_preload_libraries=pg_stat_statements",
        ]
        log = folder / "postgres.log"
        with (
            log.open("w") as file,
            processes.running(command, cwd=folder, stderr=file, **ACCOUNT) as server,
        ):

            def is_ready() -> bool:
                require(server.poll() is None, f"PostgreSQL did not start: {log.read_text()}")
                return "ready to accept" in log.read_text()

            try:
                wait_for("PostgreSQL servers", is_ready, 1)
                url = f"postgres://{USER}:{password}@127.0.0.1:{port}/postgres"
                yield Server(server.pid, port, url)
            finally:
                # Its children leave its process group, so it must be the one to end them.
                server.send_signal(signal.SIGQUIT)
                server.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def _create(programs: Path, folder: Path, password: str) -> None:
    password_file = folder / "password"
    password_file.write_text(password)
    password_file.chmod(0o644)
    if ACCOUNT:
        shutil.chown(folder, USER)
    command = [str(programs / "initdb"), "-Ddata", f"--username={USER}", "--pwfile=password"]
    command += ["--auth=scram-sha-256", "--encoding=UTF8", "--no-locale", "--no-sync"]
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL, **ACCOUNT)
