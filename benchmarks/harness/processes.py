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


@contextmanager
def running(
    command: Sequence[str | Path],
    env: Mapping[str, str] | None = None,
    cwd: Path = ROOT,
    **streams: Any,
) -> Iterator["subprocess.Popen[str]"]:
    with subprocess.Popen(
        command,
        cwd=cwd,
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
    log: Path,
    command: Sequence[str | Path],
    env: Mapping[str, str] | None = None,
    cwd: Path = ROOT,
) -> Iterator["subprocess.Popen[str]"]:
    """Like `running`. If the block fails, its error carries the end of the log."""
    with log.open("w") as file, running(command, env, cwd, stdout=file, stderr=file) as process:
        try:
            yield process
        except Exception as error:
            error.add_note(f"The end of {log.name}:\n{log.read_text()[-2000:]}")
            raise


def output_of(
    command: Sequence[str | Path], env: Mapping[str, str] | None = None, cwd: Path = ROOT
) -> str:
    with running(command, env, cwd, stdout=subprocess.PIPE) as process:
        output, _ = process.communicate()
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command, output)
    return output


def family(pid: int) -> list[int]:
    """The process group that `running` gave it, which holds its orphans too."""
    members = []
    for other in psutil.pids():
        with suppress(ProcessLookupError):
            if os.getpgid(other) == pid:
                members.append(other)
    return members


def cpu_times(pids: Iterable[int]) -> dict[int, float]:
    """Seconds so far, of those that still run."""
    times = {}
    for pid in pids:
        with suppress(psutil.NoSuchProcess):
            times[pid] = sum(psutil.Process(pid).cpu_times()[:2])
    return times


def cpu_spent(before: Mapping[int, float], after: Mapping[int, float]) -> float:
    return sum(seconds - before.get(pid, 0) for pid, seconds in after.items())


def peak_megabytes(pid: int) -> float:
    """The most that the process has had resident, shared pages included."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
