"""Connections waiting for their next request.

urllib3 bounds these per host, which cannot serve both one busy host and a thousand quiet ones.
Here all hosts share one bound, and the connection unused for longest makes room.
"""

import os
import threading
from collections import OrderedDict
from time import monotonic

from django_webhooks.transport.connection import Connection

MAX_IDLE = 1024
# A NAT or a load balancer may forget a connection, without a word, after a minute.
IDLE_SECONDS = 45.0

Peer = tuple[str, int]


class IdleConnections:
    def __init__(self) -> None:
        # Most file descriptors are left to requests in flight and to the host project.
        self._limit = min(MAX_IDLE, os.sysconf("SC_OPEN_MAX") // 4)
        self._lock = threading.Lock()
        self._oldest_first: OrderedDict[Connection, tuple[Peer, float]] = OrderedDict()
        self._by_peer: dict[Peer, list[Connection]] = {}

    def take(self, peer: Peer) -> Connection | None:
        """The peer's most recently used connection that is still fit for a request."""
        while True:
            with self._lock:
                if peer not in self._by_peer:
                    return None
                connection, expiry = self._remove(peer, -1)
            if monotonic() < expiry and connection.is_quiet():
                return connection
            connection.close()

    def put(self, peer: Peer, connection: Connection) -> None:
        now = monotonic()
        with self._lock:
            self._oldest_first[connection] = (peer, now + IDLE_SECONDS)
            self._by_peer.setdefault(peer, []).append(connection)
            surplus = self._remove_surplus(now)
        for unwanted in surplus:
            unwanted.close()

    def close(self) -> None:
        """Close them all, and any that a request still in flight brings back."""
        with self._lock:
            self._limit = 0
            surplus = self._remove_surplus(monotonic())
        for unwanted in surplus:
            unwanted.close()

    def _remove_surplus(self, now: float) -> list[Connection]:
        surplus = []
        while self._oldest_first:
            peer, expiry = next(iter(self._oldest_first.values()))
            if now < expiry and len(self._oldest_first) <= self._limit:
                break
            surplus.append(self._remove(peer, 0)[0])
        return surplus

    def _remove(self, peer: Peer, index: int) -> tuple[Connection, float]:
        connections = self._by_peer[peer]
        connection = connections.pop(index)
        if not connections:
            del self._by_peer[peer]
        return connection, self._oldest_first.pop(connection)[1]
