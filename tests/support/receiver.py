"""A real HTTPS receiver on loopback, which records what arrives and misbehaves on request.

with Receiver(ca) as receiver:
    receiver.respond = lambda request: Response(503, {"Retry-After": "7"})
    ...  # deliver to receiver.url("/hook")
    (request,) = receiver.wait_for(1)
"""

import contextlib
import http.client
import json
import socket
import ssl
import struct
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Request:
    method: str
    path: str
    headers: http.client.HTTPMessage  # Names match in any case.
    body: bytes
    monotonic: float
    time: float
    connection: int  # Counts from 1, in the order accepted.
    server_name: str | None  # As sent in the TLS handshake.

    def json(self):
        return json.loads(self.body)


# Answers on the socket, given an event that is set when the receiver stops.
# A true result keeps the connection open for another request.
Behaviour = Callable[[ssl.SSLSocket, threading.Event], bool | None]


@dataclass(frozen=True)
class Response:
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    delay: float = 0

    def __bytes__(self):
        headers = {"Content-Length": len(self.body), **self.headers}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"HTTP/1.1 {self.status} Status\r\n{lines}\r\n".encode() + self.body


def hang() -> Behaviour:
    """Never answer; end when the sender gives up."""
    return lambda sock, stopping: sock.recv(1) and None


def reset() -> Behaviour:
    def behave(sock, stopping):
        sock.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))

    return behave


def raw(*pieces: bytes, keep_alive=False) -> Behaviour:
    """Write each piece as it is. With none, close without a word."""

    def behave(sock, stopping):
        for piece in pieces:
            sock.sendall(piece)
        return keep_alive

    return behave


def garbage() -> Behaviour:
    return raw(b"\x00\xff this is not HTTP\r\n\r\n")


def interim(final: Response, status=103) -> Behaviour:
    return raw(b"HTTP/1.1 %d Wait\r\n\r\n" % status, bytes(final), keep_alive=True)


def drip(start=b"HTTP/1.1 200 OK\r\nX-Slow: ", piece=b"x", interval=0.05) -> Behaviour:
    """Write `start`, then `piece` for ever. By default the headers never end."""

    def behave(sock, stopping):
        sock.sendall(start)
        while not stopping.wait(interval):
            sock.sendall(piece)

    return behave


def endless_body(status=200) -> Behaviour:
    return drip(b"HTTP/1.1 %d Status\r\n\r\n" % status, b"x" * 65536, interval=0)


class Server:
    """Serves each connection to a loopback port on a thread of its own."""

    def __init__(self, port=0):
        self.connections = 0
        self._listener = socket.create_server(("127.0.0.1", port), backlog=4096)
        self.port = self._listener.getsockname()[1]
        self._stopping = threading.Event()
        self._changed = threading.Condition()
        self._open = set()
        self._acceptor = threading.Thread(target=self._accept, daemon=True)

    def __enter__(self):
        self._acceptor.start()
        return self

    def __exit__(self, *exc_info):
        if not self._stopping.is_set():
            self._stopping.set()
            socket.create_connection(("127.0.0.1", self.port)).close()  # Wakes the acceptor.
            self._acceptor.join()
            self._listener.close()
            self.drop_connections()

    @property
    def open_connections(self):
        return len(self._open)

    def drop_connections(self):
        with self._changed:
            for sock in self._open:
                with contextlib.suppress(OSError):
                    socket.socket.shutdown(sock, socket.SHUT_RDWR)

    def wait_until(self, condition, timeout=10.0):
        """Say whether `condition()` came true, trying it at each request and disconnection."""
        with self._changed:
            return self._changed.wait_for(condition, timeout)

    def _accept(self):
        while True:
            sock, _ = self._listener.accept()
            if self._stopping.is_set():
                sock.close()
                return
            self.connections += 1
            with contextlib.suppress(OSError), self._changed:
                sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                sock = self._wrap(sock)
                self._open.add(sock)
            threading.Thread(target=self._run, args=(sock, self.connections), daemon=True).start()

    def _run(self, sock, number):
        try:
            with contextlib.suppress(OSError):
                self._serve(sock, number)
        finally:
            with self._changed:
                self._open.discard(sock)
                sock.close()
                self._changed.notify_all()

    def _wrap(self, sock):
        return sock

    def _serve(self, sock, number):
        raise NotImplementedError


class Receiver(Server):
    """Set `respond` to a function from a `Request` to a `Response` or a `Behaviour`."""

    def __init__(self, ca, *, names=("127.0.0.1", "localhost"), port=0, **certificate):
        super().__init__(port)
        self.respond: Callable[[Request], Response | Behaviour] = lambda request: Response()
        self.requests: list[Request] = []
        self.concurrency = 0
        self.peak_concurrency = 0
        self.context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.context.sni_callback = lambda sock, name, context: setattr(sock, "sni", name)
        ca.issue_cert(*names, **certificate).configure_cert(self.context)

    def url(self, path="/", host="127.0.0.1"):
        return f"https://{host}:{self.port}{path}"

    def wait_for(self, count, timeout=10.0):
        """Return the requests so far, once there are at least `count`."""
        if not self.wait_until(lambda: len(self.requests) >= count, timeout):
            raise AssertionError(f"{len(self.requests)} of {count} requests came in {timeout} s")
        return list(self.requests)

    def _wrap(self, sock):
        return self.context.wrap_socket(sock, server_side=True, do_handshake_on_connect=False)

    def _serve(self, sock, number):
        sock.do_handshake()
        with sock.makefile("rb") as stream:
            while line := stream.readline():
                method, path, _ = line.decode().split(" ")
                headers = http.client.parse_headers(stream)
                length = int(headers.get("Content-Length", 0))
                body = stream.read(length)
                if len(body) < length:
                    return
                arrival = time.monotonic(), time.time()
                name = getattr(sock, "sni", None)
                request = Request(method, path, headers, body, *arrival, number, name)
                if not self._answer(sock, request):
                    return

    def _answer(self, sock, request):
        with self._changed:
            respond = self.respond  # A test may set another as soon as it sees the request.
            self.requests.append(request)
            self.concurrency += 1
            self.peak_concurrency = max(self.peak_concurrency, self.concurrency)
            self._changed.notify_all()
        with contextlib.ExitStack() as in_progress:
            in_progress.callback(self._leave)
            behaviour = respond(request)
            if not isinstance(behaviour, Response):
                return behaviour(sock, self._stopping)
            self._stopping.wait(behaviour.delay)
        # Counted out before the write, or the sender's next request could seem to overlap.
        sock.sendall(bytes(behaviour))
        return behaviour.headers.get("Connection") != "close"

    def _leave(self):
        with self._changed:
            self.concurrency -= 1
