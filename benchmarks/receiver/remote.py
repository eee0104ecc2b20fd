"""The harness's handle on the receiver's process."""

import json
import signal
import subprocess
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any, cast

from benchmarks.harness import processes
from benchmarks.receiver.ledger import Totals


class Receiver:
    def __init__(self, process: "subprocess.Popen[str]") -> None:
        self.process = process

    def origins(self, count: int) -> list[str]:
        """Each on a loopback address of its own."""
        hosts = [f"127.0.{index // 250}.{index % 250 + 1}" for index in range(count)]
        ports = self._call("listen", hosts)
        return [f"https://{host}:{port}" for host, port in zip(hosts, ports, strict=True)]

    def expect(self, secrets_by_path: Mapping[str, str]) -> None:
        """Starts counting from zero."""
        self._call("expect", secrets_by_path)

    def stall(self, paths: Sequence[str]) -> None:
        """These hang from now on, until `expect` is called."""
        self._call("stall", paths)

    def totals(self) -> Totals:
        return Totals(*self._call("totals"))

    def arrivals(self) -> Mapping[str, float]:
        return cast("dict[str, float]", self._call("arrivals"))

    def _call(self, *command: Any) -> Any:
        assert self.process.stdin
        assert self.process.stdout
        # A scenario's time limit must not strike between a command and its answer.
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGALRM])
        try:
            print(json.dumps(command), file=self.process.stdin, flush=True)
            return json.loads(self.process.stdout.readline())
        finally:
            signal.pthread_sigmask(signal.SIG_UNBLOCK, [signal.SIGALRM])


@contextmanager
def start(ca_path: str) -> Iterator[Receiver]:
    command = [sys.executable, "-m", "benchmarks.receiver.server", ca_path]
    with processes.running(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        receiver = Receiver(process)
        receiver.origins(1)  # It has written the authority's certificate by the time it answers.
        yield receiver
