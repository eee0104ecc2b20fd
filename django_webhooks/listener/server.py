"""The HTTPS server: verify, report, then answer as it was told to."""

import re
import socket
import ssl
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import timedelta
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any, Self

from django_webhooks.listener.arrival import Arrival
from django_webhooks.listener.certificate import Certificate
from django_webhooks.profiles import InvalidSignature, Profile

MAX_BODY_BYTES = 2 * 1024 * 1024


@dataclass
class _Route:
    profile: Profile
    secrets: str | Sequence[str]
    failures_left: int
    fail_status: int
    stall: timedelta


class Listener:
    """Receives on 127.0.0.1 while used as a context manager. Port 0 takes any free port.

    `on_arrival` is called before each answer is sent, from one thread at a time.
    """

    def __init__(
        self, certificate: Certificate, on_arrival: Callable[[Arrival], object], *, port: int = 0
    ) -> None:
        self._server = _Server(certificate, on_arrival, port)
        self._thread = threading.Thread(target=self._server.serve_forever, args=[0.05], daemon=True)
        self.port: int = self._server.server_address[1]

    def url(self, path: str = "/") -> str:
        return f"https://127.0.0.1:{self.port}{path}"

    def expect(
        self,
        path: str,
        profile: Profile,
        secrets: str | Sequence[str],
        *,
        fail_first: int = 0,
        fail_status: int = 500,
        stall: timedelta = timedelta(0),
    ) -> None:
        """Verify what arrives at `path`. Only verified requests are failed or stalled."""
        if not path.startswith("/") or "?" in path:
            raise ValueError("The path must start with '/' and have no query.")
        if not 300 <= fail_status <= 599:
            raise ValueError("The status to fail with must be from 300 to 599.")
        if fail_first < 0 or stall < timedelta(0):
            raise ValueError("The number of failures and the stall cannot be negative.")
        self._server.routes[path] = _Route(profile, secrets, fail_first, fail_status, stall)

    def stop_stalling(self) -> None:
        """Answer at once from now on, the requests that are waiting too."""
        self._server.hurried.set()

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._server.shutdown()
        self._server.server_close()


# Not HTTPServer, which asks DNS for its own name when it binds.
class _Server(ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 128

    def __init__(
        self, certificate: Certificate, on_arrival: Callable[[Arrival], object], port: int
    ) -> None:
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(certificate.server_path)
        self.on_arrival = on_arrival
        self.routes: dict[str, _Route] = {}
        self.connections: set[socket.socket] = set()
        self.lock = threading.Lock()
        self.hurried = threading.Event()
        super().__init__(("127.0.0.1", port), _Handler)

    def get_request(self) -> tuple[socket.socket, Any]:
        plain, address = super().get_request()
        # The handshake is left to the connection's thread, so a silent client blocks nobody.
        connection = self.tls.wrap_socket(plain, server_side=True, do_handshake_on_connect=False)
        self.connections.add(connection)
        return connection, address

    def close_request(self, request: Any) -> None:
        self.connections.discard(request)
        super().close_request(request)

    def server_close(self) -> None:
        super().server_close()
        for connection in self.connections.copy():
            with suppress(OSError):
                # SSLSocket.shutdown() would drop the TLS state under the thread that is reading.
                socket.socket.shutdown(connection, socket.SHUT_RDWR)
        self.hurried.set()

    def receive(self, path: str, headers: Mapping[str, str], body: bytes) -> int:
        """Report a request and return the status to answer it with."""
        route = self.routes.get(path.partition("?")[0])
        if route is None:
            return self.report(Arrival(path, headers, body, "Nothing is expected here.", 404))
        try:
            if route.profile.has_secret:
                route.profile.verify_any(body, headers, route.secrets)
        except InvalidSignature as cause:
            return self.report(Arrival(path, headers, body, str(cause), 401))
        with self.lock:
            status = route.fail_status if route.failures_left > 0 else 200
            route.failures_left -= 1
        self.report(Arrival(path, headers, body, "", status, not route.profile.has_secret))
        self.hurried.wait(route.stall.total_seconds())
        return status

    def report(self, arrival: Arrival) -> int:
        with self.lock:
            self.on_arrival(arrival)
        return arrival.status


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    timeout = 120

    def handle(self) -> None:
        # Not reported here: a sender that refuses the certificate or times out logs it.
        with suppress(ConnectionError, TimeoutError, ssl.SSLError):
            super().handle()

    def do_POST(self) -> None:
        headers = dict(self.headers.items())
        length = self.headers.get("Content-Length", "").strip()
        if not re.fullmatch(r"[0-9]{1,20}", length):
            self.refuse_unread(Arrival(self.path, headers, b"", "No valid Content-Length.", 411))
        elif int(length) > MAX_BODY_BYTES:
            self.refuse_unread(Arrival(self.path, headers, b"", "The body is over 2 MiB.", 413))
        else:
            self.send_response(
                self.server.receive(self.path, headers, self.rfile.read(int(length)))
            )
            self.send_header("Content-Length", "0")
            self.end_headers()

    def refuse_unread(self, arrival: Arrival) -> None:
        # send_error() also closes the connection, which still holds the body.
        self.send_error(self.server.report(arrival))

    def log_message(self, format: str, *args: Any) -> None:
        """Stay quiet: arrivals go to the callback."""
