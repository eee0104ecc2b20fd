"""HTTP/1.1 on one connection, a request at a time. The `on_` methods are llhttp's callbacks."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from contextlib import suppress
from math import inf
from time import monotonic, time
from typing import Any

import httptools

from django_webhooks.transport import tls
from django_webhooks.transport.exchange import Exchange
from django_webhooks.transport.outcome import Failure, Reason
from django_webhooks.transport.target import Target

# Of a response. The status decides: the body is read for an excerpt and to keep the connection.
MAX_BYTES = 128 * 1024
BODY_SECONDS = 0.5
# A NAT or a load balancer may silently forget a connection after a minute.
IDLE_SECONDS = 45.0
# A longer request may not fit the socket's buffer, and then takes several writes.
ONE_WRITE_BYTES = 16 * 1024
# A server that left a body unread takes it for the start of the next request, refuses that with
# one of these, and closes. With 408, it gave up on the idle connection.
OUT_OF_STEP_STATUSES = {400, 408, 414, 501}


class Connection(asyncio.Protocol):
    """Calls `ended` when an exchange is over and when it closes. Its pool enforces `deadline`."""

    def __init__(
        self, target: Target, ended: Callable[["Connection", Exchange | None], None]
    ) -> None:
        self.origin = target.origin
        self.authority = target.authority
        self.exchange: Exchange | None = None
        self.error: OSError | Failure | None = None
        self.is_open = True
        self.answered_twice = False
        self.deadline = inf
        self._host = target.host.rstrip(".")
        self._ended = ended
        self._idle_seconds = IDLE_SECONDS
        self._keep_alive = False
        # A second descriptor of the socket. The transport closes its own when a write fails.
        self._spare: socket.socket | None = None
        self._parser = httptools.HttpResponseParser(self)
        # Small servers get these wrong, and other clients forgive them.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True,
            lenient_chunked_length=True,
            lenient_optional_cr_before_lf=True,
            lenient_keep_alive=True,  # An interim response may say that the connection closes.
        )

    async def open(
        self, stream: Any, client: tls.Client, saved: tls.Saved | None, deadline: float
    ) -> None:
        """Shakes hands over a socket, or inside the transport of a tunnel."""
        loop = asyncio.get_running_loop()
        name: dict[str, Any] = {"server_hostname": self._host}
        async with asyncio.timeout(deadline - monotonic()):
            if isinstance(stream, socket.socket):
                await loop.create_connection(lambda: self, sock=stream, ssl=client.context, **name)
            else:
                self.connection_made(stream)
                self.connection_made(await loop.start_tls(stream, self, client.context, **name))
        # uvloop reports a handshake as done when an https:// proxy hangs up during it.
        if self.error or not self.tls:
            raise self.error or ConnectionResetError()
        self._socket = self.transport.get_extra_info("socket")
        self.descriptor: int = self._socket.fileno() if self._socket else -1
        if self.descriptor < 0:
            raise ConnectionResetError
        self._client = client
        if saved and self.tls.session_reused:
            self._certificate_end = saved.certificate_end
        else:
            self._certificate_end = self.tls.certificate_end()
        self._trusted_until = monotonic() + self._certificate_end - time()

    def connection_made(self, transport: Any) -> None:
        self.transport = transport
        self.tls: tls.Channel = transport.get_extra_info("ssl_object")

    def send(self, exchange: Exchange) -> None:
        self.exchange = exchange
        self.deadline = exchange.deadline
        self._complete = False
        self._announced = 0
        if len(exchange.request) > ONE_WRITE_BYTES:
            with suppress(OSError):
                self._spare = self._socket.dup()
        self.transport.write(exchange.request)

    def remember_session(self) -> None:
        self._client.remember(self.origin, self.tls, self._certificate_end)

    def was_out_of_step(self, exchange: Exchange) -> bool:
        """Whether an exchange may have failed only because the connection had been used before."""
        if exchange.status:
            return exchange.status in OUT_OF_STEP_STATUSES and not self._keep_alive
        if exchange.received:
            return isinstance(self.error, Failure)  # What came is not HTTP.
        return isinstance(self.error, ConnectionError | ssl.SSLError)

    def data_received(self, data: bytes) -> None:
        exchange = self.exchange
        if not exchange:  # It would pass for the next request's response.
            self.answered_twice = data.startswith(b"HTTP/") and data[9:12] != b"408"
            self.close(Failure(Reason.BAD_RESPONSE))
            return
        exchange.received += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            # A status line is an answer even when a header after it is malformed.
            exchange.status = self._announced
            self.close(Failure(Reason.BAD_RESPONSE))
            return
        if self._complete:
            self._finish(exchange)
        elif exchange.received > MAX_BYTES:
            self.close(Failure(Reason.BAD_RESPONSE))
        elif exchange.status:
            self.deadline = min(self.deadline, monotonic() + BODY_SECONDS)

    def connection_lost(self, error: Exception | None) -> None:
        if self._spare and self.exchange:
            self._read_what_is_left(self._spare)
        self.close(error if isinstance(error, OSError) else ConnectionResetError())
        vars(self).pop("_parser", None)  # It points back here, so only the collector could free it.

    def close(self, error: OSError | Failure | None = None) -> None:
        """Without an error, the rest of a request that was answered early is still sent."""
        exchange = self.exchange
        self.exchange = None
        self.is_open = False
        self.error = self.error or error
        self._close_spare()
        if error:
            self.transport.abort()
        else:
            self.transport.close()
            # uvloop would wait for the server for 30 s or for ever, and read all that it sends.
            self.deadline = monotonic() + BODY_SECONDS
            if exchange:
                left = exchange.deadline - monotonic()
                self.deadline += min(len(exchange.request) / MAX_BYTES, left)
        self._ended(self, exchange)

    def _finish(self, exchange: Exchange) -> None:
        # After a refusal, the server may not have read the request, or may have more to say of it.
        if exchange.status >= 300 or not self._keep_alive:
            self.close()
            return
        if self._spare:
            self._close_spare()
        # The TLS layer's buffer never shrinks, so a large request shortens the idle time.
        if len(exchange.request) > MAX_BYTES:
            self._idle_seconds = len(exchange.request) / MAX_BYTES
        self.exchange = None
        self.deadline = min(monotonic() + self._idle_seconds, self._trusted_until)
        self._ended(self, exchange)

    def _read_what_is_left(self, spare: socket.socket) -> None:
        """A server may answer early and close, so that a write fails before the answer is read."""
        try:
            spare.setblocking(False)
            received = spare.recv(MAX_BYTES)
        except OSError:
            return
        if answer := self.tls.decrypt(received):
            self.data_received(answer)

    def _close_spare(self) -> None:
        if self._spare:
            self._spare.close()
            self._spare = None

    def on_message_begin(self) -> None:
        if self._complete:
            self.answered_twice = True
            raise httptools.HttpParserError("A second response to one request.")

    def on_status(self, phrase: bytes) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self._announced = status

    def on_header(self, name: bytes, value: bytes) -> None:
        if self.exchange:
            self.exchange.headers[name.lower()] = value.strip()

    def on_headers_complete(self) -> None:
        assert self.exchange
        if (status := self._parser.get_status_code()) < 200:  # An interim response, such as 103.
            self.exchange.headers.clear()
        else:
            self.exchange.status = status
            self._announced = status
            self._keep_alive = self._parser.should_keep_alive()

    def on_body(self, data: bytes) -> None:
        if self.exchange:
            self.exchange.body += data

    def on_message_complete(self) -> None:
        self._complete = bool(self.exchange and self.exchange.status)
