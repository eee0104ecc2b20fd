"""The receiver's process. It takes commands on standard input, and ends when that does."""

import gc
import heapq
import json
import resource
import select
import socket
import ssl
import sys
import time
from functools import cache
from random import Random
from typing import NamedTuple

import trustme

from benchmarks.receiver.connection import Connection, header
from benchmarks.receiver.ledger import Ledger, Totals


class Behaviour(NamedTuple):
    # It answers after a time between these two, in seconds.
    delay: tuple[float, float] | None = None
    closes: bool = False
    fail_every: int = 0
    hangs: bool = False
    wants_token: bool = False


# A path is /behaviour/batch/number.
BEHAVIOURS = {
    "ok": Behaviour(),
    "slow": Behaviour(delay=(0.2, 0.2)),
    "slower": Behaviour(delay=(1.2, 1.2)),
    "close": Behaviour(closes=True),
    "oauth2": Behaviour(wants_token=True),
    "hang": Behaviour(hangs=True),
    "mixed": Behaviour(delay=(0.05, 0.5), fail_every=50),
}
TOKEN_PATH = b"/token"
_GRANT = b'{"access_token":"granted","token_type":"Bearer"}'
TOKEN = b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(_GRANT), _GRANT)
# By whether it succeeds, and whether it closes the connection.
ANSWERS = {
    (succeeds, closes): b"HTTP/1.1 %s\r\n%sContent-Length: 2\r\n\r\n{}" % (status, connection)
    for succeeds, status in [(True, b"200 OK"), (False, b"500 Internal Server Error")]
    for closes, connection in [(True, b"Connection: close\r\n"), (False, b"")]
}


@cache
def _behaviour(path: bytes) -> Behaviour:
    _, name, _, number = path.decode().split("/")
    if name == "mixed" and int(number) % 3 == 0:
        return BEHAVIOURS[name]._replace(closes=True)
    return BEHAVIOURS[name]


class Server:
    """Its public methods, apart from `serve`, are the commands."""

    def __init__(self, ca_path: str) -> None:
        root = trustme.CA()
        root.cert_pem.write_to_path(ca_path, append=True)
        self._authority = root.create_child_ca()
        self._ledger = Ledger({})
        self._stalled: set[bytes] = set()
        self._random = Random(0)
        self._ports: dict[str, int] = {}
        self._epoll = select.epoll()
        # By file descriptor.
        self._listeners: dict[int, tuple[socket.socket, ssl.SSLContext]] = {}
        self._connections: dict[int, Connection] = {}
        # A heap, by the time at which each is due. The id settles a tie.
        self._late_answers: list[tuple[float, int, Connection, bytes, bool]] = []

    def listen(self, hosts: list[str]) -> list[int]:
        """Each host's port. Each has a certificate of its own, under an intermediate authority."""
        for host in set(hosts) - self._ports.keys():
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            self._authority.issue_cert(host).configure_cert(context)
            listener = socket.create_server((host, 0), backlog=4096)
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            self._listeners[listener.fileno()] = listener, context
            self._epoll.register(listener, select.EPOLLIN)
            self._ports[host] = listener.getsockname()[1]
        return [self._ports[host] for host in hosts]

    def expect(self, secrets: dict[str, str]) -> None:
        self._ledger, self._stalled = Ledger(secrets), set()

    def stall(self, paths: list[str]) -> None:
        self._stalled = {path.encode() for path in paths}

    def totals(self) -> Totals:
        return self._ledger.totals()

    def arrivals(self) -> dict[str, float]:
        """When each event first came, by id."""
        return {id_.decode(): at for (_, id_), at in self._ledger.first_arrivals.items()}

    def serve(self) -> None:
        self._epoll.register(sys.stdin, select.EPOLLIN)
        late = self._late_answers
        while True:
            timeout = max(late[0][0] - time.monotonic(), 0) if late else None
            for descriptor, _ in self._epoll.poll(timeout):
                if connection := self._connections.get(descriptor):
                    self._read(connection)
                elif descriptor in self._listeners:
                    self._accept(*self._listeners[descriptor])
                elif line := sys.stdin.readline():
                    name, *arguments = json.loads(line)
                    print(json.dumps(getattr(self, name)(*arguments)), flush=True)
                else:
                    return
            while late and late[0][0] <= time.monotonic():
                self._answer(*heapq.heappop(late)[2:])

    def _accept(self, listener: socket.socket, context: ssl.SSLContext) -> None:
        sock, _ = listener.accept()
        self._connections[sock.fileno()] = Connection(sock, context)
        self._epoll.register(sock, select.EPOLLIN)
        self._ledger.connections += 1

    def _read(self, connection: Connection) -> None:
        try:
            request = connection.read()
        except OSError:
            return self._close(connection)
        if request is None:
            return None
        head, lower, body = request
        path = head.split(b" ", 2)[1]
        if path == TOKEN_PATH:
            return self._answer(connection, TOKEN, closes=False)
        delay, closes, fail_every, hangs, wants_token = _behaviour(path)
        if wants_token and b"bearer granted" not in lower:
            self._ledger.forged += 1
        if hangs or path in self._stalled:
            self._ledger.hanging += 1
            return None
        # django-webhook sends no id, but its bodies differ.
        id_ = header(lower, b"\nwebhook-id:") or b"%d" % hash(body)
        answer = ANSWERS[self._ledger.enter((path, id_), head, body, fail_every), closes]
        if delay is None:
            return self._answer(connection, answer, closes)
        due = time.monotonic() + self._random.uniform(*delay)
        heapq.heappush(self._late_answers, (due, id(connection), connection, answer, closes))
        return None

    def _answer(self, connection: Connection, answer: bytes, closes: bool) -> None:
        try:
            connection.write(answer, last=closes)
        except OSError:
            closes = True
        if closes:
            self._close(connection)

    def _close(self, connection: Connection) -> None:
        self._connections.pop(connection.sock.fileno(), None)
        connection.sock.close()


if __name__ == "__main__":
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    gc.disable()  # It makes no cycles, and a collection would walk the whole ledger.
    Server(sys.argv[1]).serve()
