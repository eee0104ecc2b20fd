"""The open connections: it writes to them, keeps the idle ones, and enforces their deadlines."""

import asyncio
import os
import select
import sys
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from time import monotonic

from django_webhooks.transport.connection import Connection
from django_webhooks.transport.exchange import Exchange
from django_webhooks.transport.tls import MAX_HOSTS

MAX_IDLE = 1024
SWEEP_SECONDS = 0.05
IDLE_SWEEP_SECONDS = 0.5
# A handshake that takes longer may be waiting for the server to be rid of an idle connection.
STALLED_SECONDS = 1.0
# One that was used more lately is about to be used again, and is not given up for that.
IN_USE_SECONDS = 0.2


class Pool:
    """A connection serves one origin: one tenant, at one host, with one client certificate."""

    def __init__(
        self, loop: asyncio.AbstractEventLoop, send_anew: Callable[[Exchange], None]
    ) -> None:
        self._loop = loop
        self._send_anew = send_anew
        self._open: list[Connection] = []
        self.idle: dict[str, list[Connection]] = {}  # By origin.
        # Each of these two has the time since when.
        self._longest_idle_first: OrderedDict[Connection, float] = OrderedDict()
        self._handshakes: dict[Connection, float] = {}
        self._unwritten: list[tuple[Connection, Exchange]] = []
        # The origins that have answered one request twice. None of their connections is kept.
        self._unreliable: dict[str, None] = {}
        self._is_sweeping = False
        # Most file descriptors are left to requests in flight and to the database.
        descriptors = MAX_IDLE if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX")
        self._max_idle = min(MAX_IDLE, descriptors // 4)

    def send(self, exchange: Exchange) -> None:
        """On an idle connection of its origin, or else on a new one."""
        line = self.idle.get(exchange.target.origin)
        if not line:
            self._send_anew(exchange)
            return
        connection = line.pop()
        del self._longest_idle_first[connection]
        if not self._unwritten:
            self._loop.call_soon(self._write)
        self._unwritten.append((connection, exchange))

    @contextmanager
    def shaking_hands(self, connection: Connection) -> Iterator[None]:
        self._handshakes[connection] = monotonic()
        try:
            yield
        finally:
            del self._handshakes[connection]

    def add(self, connection: Connection, first: Exchange) -> None:
        if not self._is_sweeping:
            self._is_sweeping = True
            self._loop.call_later(SWEEP_SECONDS, self._sweep)
        self._open.append(connection)
        connection.send(first)

    def keep(self, connection: Connection) -> None:
        if connection.origin in self._unreliable:
            connection.close()
            return
        self.idle.setdefault(connection.origin, []).append(connection)
        self._longest_idle_first[connection] = monotonic()
        if len(self._longest_idle_first) > self._max_idle:
            next(iter(self._longest_idle_first)).close()

    def discard(self, connection: Connection) -> None:
        if connection in self._longest_idle_first:
            del self._longest_idle_first[connection]
            self.idle[connection.origin].remove(connection)
        if connection.answered_twice and connection.origin not in self._unreliable:
            self._distrust(connection.origin)

    def close(self) -> None:
        self._unwritten.clear()
        for connection in self._open:
            connection.exchange = None  # Or its request would be sent anew.
            connection.transport.abort()

    def _distrust(self, origin: str) -> None:
        self._unreliable[origin] = None
        if len(self._unreliable) > MAX_HOSTS:
            del self._unreliable[next(iter(self._unreliable))]
        for connection in list(self.idle.get(origin, ())):
            connection.close()

    def _write(self) -> None:
        """All together: each system call empties the processor's cache of the code around it."""
        unwritten = self._unwritten
        self._unwritten = []
        # What came while the loop was stopped would pass for the answer to the new request.
        readable = _readable(connection.descriptor for connection, _ in unwritten)
        now = monotonic()
        for connection, exchange in unwritten:
            is_usable = connection.is_open and connection.deadline > now
            if is_usable and connection.descriptor not in readable:
                connection.send(exchange)
            else:
                connection.deadline = now  # The sweep closes it, once the loop has read it.
                self._send_anew(exchange)

    def _sweep(self) -> None:
        """A timer for each request would cost a tenth of it."""
        self.idle = {origin: line for origin, line in self.idle.items() if line}
        self._open = [each for each in self._open if not each.error]
        self._is_sweeping = bool(self._open)
        if self._is_sweeping:
            is_busy = self._handshakes or len(self._open) > len(self._longest_idle_first)
            self._loop.call_later(SWEEP_SECONDS if is_busy else IDLE_SWEEP_SECONDS, self._sweep)
        now = monotonic()
        self._make_way(now)
        for connection in self._open:
            if connection.deadline < now:
                connection.close(TimeoutError())

    def _make_way(self, now: float) -> None:
        """A small server serves one connection at a time, and another tenant's may be that one."""
        stalled = {
            connection.authority
            for connection, since in self._handshakes.items()
            if since < now - STALLED_SECONDS
        }
        if stalled:
            for connection, since in list(self._longest_idle_first.items()):
                if connection.authority in stalled and since < now - IN_USE_SECONDS:
                    connection.close()


def _readable(descriptors: Iterable[int]) -> set[int]:
    """Those that have bytes to read, or are closed."""
    if sys.platform == "win32":  # It has no `poll`.
        return set()
    poll = select.poll()
    for descriptor in descriptors:
        poll.register(descriptor, select.POLLIN)
    return {descriptor for descriptor, _ in poll.poll(0)}
