"""Processes that never outlive their block, and what they cost."""

import os
import signal
import subprocess
import time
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
        with suppress(OSError):
            times[pid] = time.clock_gettime(_cpu_clock(pid))
    return times


def tree_cpu_time(pid: int, without: int | None = None) -> float:
    """Seconds so far, of a process and all that descend from it, whether or not they have ended."""
    root = psutil.Process(pid)
    members = [each for each in [root, *root.children(recursive=True)] if each.pid != without]
    seconds = sum(cpu_times(each.pid for each in members).values())
    for each in members:
        with suppress(psutil.NoSuchProcess):
            times = each.cpu_times()
            seconds += times.children_user + times.children_system
    return seconds


def _cpu_clock(pid: int) -> int:
    """What `clock_getcpuclockid` gives on Linux. The times in /proc come in steps of 10 ms."""
    return (~pid << 3) | 2


def cpu_spent(before: Mapping[int, float], after: Mapping[int, float]) -> float:
    return sum(seconds - before.get(pid, 0) for pid, seconds in after.items())


def peak_megabytes(pid: int) -> float:
    """The most that the process has had resident, shared pages included."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
