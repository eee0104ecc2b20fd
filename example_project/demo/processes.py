"""The web server and the cluster, which must not outlive the demo."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Self

STOP_SECONDS = 10


class DemoFailed(Exception):
    pass


class Command:
    """A management command, running while it is entered."""

    def __init__(self, directory: Path, name: str, *arguments: str, quiet: bool) -> None:
        self._name = name
        self._quiet = quiet
        self._arguments = [sys.executable, "-m", "django", name, *arguments]
        self._log = directory / f"{name}.log"

    def __enter__(self) -> Self:
        with self._log.open("wb") as log:
            # In a group of its own, so that Ctrl-C reaches only the demo, which stops it in order.
            self._process = subprocess.Popen(
                self._arguments,
                stdin=subprocess.DEVNULL,
                stdout=log if self._quiet else None,
                stderr=log,
                start_new_session=True,
            )
        return self

    def __exit__(self, *exc_info: object) -> None:
        try:
            self._process.terminate()
            with suppress(subprocess.TimeoutExpired):
                self._process.wait(STOP_SECONDS)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(self._process.pid, signal.SIGKILL)
            self._process.wait()

    @property
    def output(self) -> str:
        return self._log.read_text(errors="replace")

    def check(self) -> None:
        if self._process.poll() is not None:
            raise DemoFailed(f"{self._name} stopped:\n{self.output}")


def choose_port(wanted: int | None) -> int:
    """The port that was asked for; or else 8000, or any other if that one is taken."""
    for port in [8000, 0] if wanted is None else [wanted]:
        with suppress(OSError, OverflowError), socket.create_server(("127.0.0.1", port)) as probe:
            return int(probe.getsockname()[1])
    raise DemoFailed(f"Cannot listen on port {wanted}. Choose another with --port.")


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
