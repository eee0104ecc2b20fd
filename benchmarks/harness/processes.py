"""Processes that never outlive their block, and what they cost."""

import os
import signal
import subprocess
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import psutil

ROOT = Path(__file__).parents[2]
DATABASE_SERVERS = {
    "postgresql": ["postgres"],
    "mysql": ["mariadbd", "mysqld"],
    "sqlite": [],
}


@contextmanager
def running(
    command: Sequence[str | Path], env: Mapping[str, str] | None = None, **streams: Any
) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(
        command,
        cwd=ROOT,
        env={**os.environ, **(env or {})},
        text=True,
        start_new_session=True,
        **streams,
    ) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def logging_to(
    log: Path, command: Sequence[str | Path], env: Mapping[str, str] | None = None
) -> Iterator["subprocess.Popen[str]"]:
    """Like `running`. If the block fails, its error carries the end of the log."""
    with log.open("w") as file, running(command, env, stdout=file, stderr=file) as process:
        try:
            yield process
        except Exception as error:
            error.add_note(f"The end of {log.name}:\n{log.read_text()[-2000:]}")
            raise


def output_of(command: Sequence[str | Path], env: Mapping[str, str] | None = None) -> str:
    with running(command, env, stdout=subprocess.PIPE) as process:
        output, _ = process.communicate()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command, output)
    return output


def family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def database_servers(vendor: str) -> list[psutil.Process]:
    """All of this machine's, whoever they work for."""
    return [p for p in psutil.process_iter(["name"]) if p.info["name"] in DATABASE_SERVERS[vendor]]


def cpu_seconds(processes: Iterable[psutil.Process]) -> float:
    """With that of their children that have ended."""
    total = 0.0
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            times = process.cpu_times()
            total += times.user + times.system + times.children_user + times.children_system
    return total


def peak_megabytes(pid: int) -> float:
    """The most that the process has had resident, shared pages included."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
