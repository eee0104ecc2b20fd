"""What a run's processes share: a folder, its ports, and notes to one another."""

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

VARIABLE = "FAULTS_SITE"
# Below the ports that outgoing connections take, so that a server gets its own back.
PORTS = range(20_000, 32_000)


@dataclass(frozen=True)
class Site:
    folder: str
    password: str
    database_port: int
    receiver_port: int
    proxy_port: int
    web_port: int

    def path(self, name: str) -> Path:
        return Path(self.folder, name)

    def note(self, journal: str, **entry: object) -> None:
        """One write each, so that processes can share a journal and be killed at any time."""
        with self.path(f"{journal}.jsonl").open("ab", buffering=0) as file:
            file.write(json.dumps(entry).encode() + b"\n")

    def notes(self, journal: str) -> Iterator[dict[str, Any]]:
        with suppress(FileNotFoundError), self.path(f"{journal}.jsonl").open() as file:
            yield from (json.loads(line) for line in file if line.endswith("\n"))

    def request(self, sabotage: str, pid: int) -> Path:
        """While this file exists, the process has yet to do that to itself."""
        return self.path(f"{sabotage}.{pid}")


def found_site(folder: str) -> Site:
    """Makes it the current one, for this process and those that it starts."""
    site = Site(folder, token_hex(16), *_free_ports(4))
    os.environ[VARIABLE] = json.dumps(asdict(site))
    return site


@cache
def current_site() -> Site:
    return Site(**json.loads(os.environ[VARIABLE]))


def _free_ports(count: int) -> list[int]:
    ports: list[int] = []
    with ExitStack() as held:
        while len(ports) < count:
            with suppress(OSError):
                port = random.choice(PORTS)
                held.enter_context(socket.create_server(("127.0.0.1", port)))
                ports.append(port)
    return ports
