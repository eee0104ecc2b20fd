"""HTTP/1.1 on one connection, a request at a time. The `on_` methods are llhttp's callbacks."""

import asyncio
import socket
import ssl
from collections.abc import Callable
from math import inf
from time import monotonic
from typing import Any

import httptools

from django_webhooks.transport.exchange import Exchange
from django_webhooks.transport.outcome import Failure, Reason

# Of a response. The status decides: the body is read for an excerpt and to keep the connection.
MAX_BYTES = 128 * 1024
BODY_SECONDS = 0.5
# A NAT or a load balancer may silently forget a connection after a minute.
IDLE_SECONDS = 45.0


class Connection(asyncio.Protocol):
    """Calls `ended` when an exchange is over and when it closes. Its pool enforces `deadline`."""

    def __init__(self, origin: str, ended: Callable[["Connection", Exchange | None], None]) -> None:
        self.origin, self._ended = origin, ended
        self.exchange: Exchange | None = None
        self.error: OSError | Failure | None = None
        self.is_open, self.deadline, self._idle_seconds = True, inf, IDLE_SECONDS
        self._parser = httptools.HttpResponseParser(self)
        # Small servers get these wrong, and other clients forgive them.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_chunked_length=True, lenient_optional_cr_before_lf=True
        )

    async def open(self, stream: Any, context: ssl.SSLContext, host: str, deadline: float) -> None:
        """Shakes hands over a socket, or inside the transport of a tunnel."""
        loop = asyncio.get_running_loop()
        name: dict[str, Any] = {"server_hostname": host.rstrip(".")}
        async with asyncio.timeout(deadline - monotonic()):
            if isinstance(stream, socket.socket):
                await loop.create_connection(lambda: self, sock=stream, ssl=context, **name)
            else:
                self.connection_made(stream)
                self.connection_made(await loop.start_tls(stream, self, context, **name))
        # uvloop reports a handshake as done when an https:// proxy hangs up during it.
        if self.error or not self.tls:
            raise self.error or ConnectionResetError()

    def connection_made(self, transport: Any) -> None:
        self.transport, self.tls = transport, transport.get_extra_info("ssl_object")

    def attach(self, exchange: Exchange) -> None:
        self.exchange, self.deadline = exchange, exchange.deadline
        self._complete, self._announced = False, 0

    def data_received(self, data: bytes) -> None:
        if not (exchange := self.exchange):  # It would pass for the next request's response.
            return self.close(Failure(Reason.BAD_RESPONSE))
        exchange.received += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            # A status line is an answer even when a header after it is malformed.
            exchange.status = self._announced
            return self.close(Failure(Reason.BAD_RESPONSE))
        if self._complete and self._keep_alive:
            # The TLS layer's buffer never shrinks, so a large request shortens the idle time.
            if len(exchange.request) > MAX_BYTES:
                self._idle_seconds = len(exchange.request) / MAX_BYTES
            self.exchange, self.deadline = None, monotonic() + self._idle_seconds
            self._ended(self, exchange)
        elif self._complete:
            self.close()
        elif exchange.received > MAX_BYTES:
            self.close(Failure(Reason.BAD_RESPONSE))
        elif exchange.status:
            self.deadline = min(self.deadline, monotonic() + BODY_SECONDS)
        return None

    def connection_lost(self, error: Exception | None) -> None:
        self.close(error if isinstance(error, OSError) else ConnectionResetError())
        vars(self).pop("_parser", None)  # It points back here, so only the collector could free it.

    def close(self, error: OSError | Failure | None = None) -> None:
        """Without an error, the rest of a request that was answered early is still sent."""
        exchange, self.exchange, self.is_open = self.exchange, None, False
        self.error = self.error or error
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

    def on_message_begin(self) -> None:
        if self._complete:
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
            self.exchange.status = self._announced = status
            self._keep_alive = self._parser.should_keep_alive()

    def on_body(self, data: bytes) -> None:
        if self.exchange:
            self.exchange.body += data

    def on_message_complete(self) -> None:
        self._complete = bool(self.exchange and self.exchange.status)
