"""The open connections: it writes to them, keeps the idle ones, and enforces their deadlines."""

import asyncio
import os
import sys
from collections import defaultdict
from heapq import nsmallest
from time import monotonic

from django_webhooks.transport.connection import Connection
from django_webhooks.transport.exchange import Exchange

MAX_IDLE = 1024
SWEEP_SECONDS = 0.05
IDLE_SWEEP_SECONDS = 0.5


class Pool:
    def __init__(self, loop: asyncio.AbstractEventLoop) -> None:
        self.idle: dict[str, list[Connection]] = defaultdict(list)  # By origin.
        self._loop, self._open, self._unwritten = loop, list[Connection](), list[Connection]()
        # Most file descriptors are left to requests in flight and to the database.
        descriptors = MAX_IDLE if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX")
        self._max_idle = min(MAX_IDLE, descriptors // 4)

    def add(self, connection: Connection, first: Exchange) -> None:
        if not self._open:
            self._loop.call_later(SWEEP_SECONDS, self._sweep)
        self._open.append(connection)
        connection.attach(first)
        connection.transport.write(first.request)

    def send(self, connection: Connection, exchange: Exchange) -> None:
        connection.attach(exchange)
        if not self._unwritten:
            self._loop.call_soon(self._write)
        self._unwritten.append(connection)

    def _write(self) -> None:
        """All together: each system call empties the processor's cache of the code around it."""
        connections, self._unwritten = self._unwritten, []
        for connection in connections:
            if connection.exchange:
                connection.transport.write(connection.exchange.request)

    def close(self) -> None:
        for connection in self._open:
            connection.exchange = None  # Or its request would be sent anew.
            connection.transport.abort()

    def _sweep(self) -> None:
        """A timer for each request would cost a tenth of it."""
        self.idle = defaultdict(list, {origin: line for origin, line in self.idle.items() if line})
        self._open = [each for each in self._open if not each.error]
        now, idle = monotonic(), [each for line in self.idle.values() for each in line]
        if self._open:
            is_busy = len(self._open) > len(idle)
            self._loop.call_later(SWEEP_SECONDS if is_busy else IDLE_SWEEP_SECONDS, self._sweep)
        for connection in nsmallest(len(idle) - self._max_idle, idle, lambda each: each.deadline):
            connection.close()
        for connection in self._open:
            if connection.deadline < now:
                connection.close(TimeoutError())
