"""A program in a process group of its own. Nothing else is ever signalled."""

import os
import signal
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from faults.environment import environment
from faults.servers.waiting import SetupError, until

ROOT = Path(__file__).parents[2]


class Process:
    def __init__(self, name: str, command: list[str], **options: Any) -> None:
        self.name = name
        self.pid = 0
        self._command = command
        self._options = {"cwd": ROOT, **options}
        self._log = environment().path(f"{name}.log")
        self._child: subprocess.Popen[bytes] | None = None

    @property
    def is_running(self) -> bool:
        # It is left unreaped until `kill`, so that its group's id cannot be reused.
        flags = os.WEXITED | os.WNOHANG | os.WNOWAIT
        return self._child is not None and not os.waitid(os.P_PID, self.pid, flags)

    def start(self) -> None:
        self.kill()
        with self._log.open("ab") as log:
            self._child = subprocess.Popen(
                self._command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
                **self._options,
            )
        self.pid = self._child.pid

    def wait_until(self, ready: Callable[[], object]) -> None:
        until(lambda: ready() or not self.is_running, f"{self.name} to be ready")
        self.require_running()

    def require_running(self) -> None:
        if not self.is_running:
            raise self._failure()

    def run(self) -> None:
        """Runs it to its end, and raises if it fails."""
        self.start()
        try:
            self.wait_for_exit()
        finally:
            status = self.kill()
        if status:
            raise self._failure()

    def wait_for_exit(self) -> None:
        until(lambda: not self.is_running, f"{self.name} to exit")

    def owns(self, pid: int) -> bool:
        """Whether that process is alive and in this group. django-q leaves zombies unreaped."""
        try:
            state, _, group, *_ = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        except (FileNotFoundError, ProcessLookupError):
            return False
        return self._child is not None and state != "Z" and int(group) == self.pid

    def signal(self, number: signal.Signals, pid: int | None = None) -> None:
        """Signals the program, or one of the processes that it started."""
        if not self.owns(pid or self.pid):
            raise SetupError(f"A process of {self.name} ended before it could be signalled.")
        os.kill(pid or self.pid, number)

    def kill(self) -> int | None:
        """Ends the whole group, and returns the program's exit status."""
        if self._child is None:
            return None
        with suppress(ProcessLookupError):
            os.killpg(self.pid, signal.SIGKILL)
        child, self._child = self._child, None
        return child.wait()

    def _failure(self) -> SetupError:
        log = self._log.read_text(errors="replace")[-2000:]
        return SetupError(f"{self.name} failed:\n{log}")


def python(module: str, *arguments: str) -> list[str]:
    return [sys.executable, "-m", module, *arguments]


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
