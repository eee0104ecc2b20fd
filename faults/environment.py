"""What a run's processes share: a folder, ports, and logs."""

import json
import os
import random
import socket
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from secrets import token_hex
from typing import Any

VARIABLE = "FAULTS_ENVIRONMENT"
# Below the ports that outgoing connections take, so that a restarted server finds its own free.
PORTS = range(20_000, 32_000)


@dataclass(frozen=True)
class Environment:
    folder: str
    password: str
    database_port: int
    receiver_port: int
    proxy_port: int
    web_port: int

    def path(self, name: str) -> Path:
        return Path(self.folder, name)

    def log(self, name: str, **entry: object) -> None:
        """One write each, so that processes can share a log and be killed at any time."""
        with self.path(f"{name}.jsonl").open("ab", buffering=0) as file:
            file.write(json.dumps(entry).encode() + b"\n")

    def read_log(self, name: str) -> Iterator[dict[str, Any]]:
        with suppress(FileNotFoundError), self.path(f"{name}.jsonl").open() as file:
            yield from (json.loads(line) for line in file if line.endswith("\n"))

    def request(self, fault: str, pid: int) -> Path:
        """The file that asks a process for a fault. See `host.injection`."""
        return self.path(f"{fault}.{pid}")


def create_environment(folder: str) -> Environment:
    """Makes it the current one, for this process and those that it starts."""
    env = Environment(folder, token_hex(16), *_free_ports(4))
    os.environ[VARIABLE] = json.dumps(asdict(env))
    return env


@cache
def environment() -> Environment:
    return Environment(**json.loads(os.environ[VARIABLE]))


def _free_ports(count: int) -> list[int]:
    ports: list[int] = []
    with ExitStack() as held:
        while len(ports) < count:
            with suppress(OSError):
                port = random.choice(PORTS)
                held.enter_context(socket.create_server(("127.0.0.1", port)))
                ports.append(port)
    return ports
