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

# Of a response, headers included. The status decides the outcome: the body is read only for an
# excerpt and to keep the connection.
MAX_BYTES = 128 * 1024
BODY_SECONDS = 0.5
# A NAT or a load balancer may silently forget a connection after a minute.
IDLE_SECONDS = 45


class Connection(asyncio.Protocol):
    transport: asyncio.Transport

    def __init__(self, ended: Callable[["Connection", Exchange | None], object]) -> None:
        """`ended` is called when an exchange is over, and with None when an idle connection is."""
        self._ended = ended
        self.exchange: Exchange | None = None
        self.uses = self._announced = 0
        self.is_open = True
        self.error: OSError | Failure = ConnectionResetError()  # Why it closed.
        self.keep_alive = self._complete = False
        self._deadline = self._timer_at = inf
        self._idle_seconds: float = IDLE_SECONDS
        self._timer: asyncio.TimerHandle | None = None
        self._loop = asyncio.get_running_loop()
        self._parser = httptools.HttpResponseParser(self)
        # Small servers get these wrong, and other clients forgive them.
        self._parser.set_dangerous_leniencies(
            lenient_headers=True, lenient_chunked_length=True, lenient_optional_cr_before_lf=True
        )

    @property
    def was_dropped(self) -> bool:
        return isinstance(self.error, ConnectionError | ssl.SSLError)

    async def open(
        self,
        stream: socket.socket | asyncio.Transport,
        context: ssl.SSLContext | None,
        host: str,
        deadline: float,
    ) -> None:
        """Shakes hands over a socket, or inside a tunnel."""
        name = host.rstrip(".") if context else None
        async with asyncio.timeout(deadline - monotonic()):
            if isinstance(stream, socket.socket):
                await self._loop.create_connection(
                    lambda: self, sock=stream, ssl=context, server_hostname=name
                )
            elif context:
                self.transport = stream
                inner = await self._loop.start_tls(stream, self, context, server_hostname=name)
                self.connection_made(inner)
        # uvloop reports a handshake as done when an https:// proxy hangs up during it.
        if not self.is_open or (context and not self.tls):
            raise self.error

    def connection_made(self, transport: Any) -> None:
        self.transport, self.tls = transport, transport.get_extra_info("ssl_object")

    def attach(self, exchange: Exchange) -> None:
        self.exchange, self._complete, self._announced = exchange, False, 0
        self.uses += 1
        self._expire_at(exchange.deadline)

    def write(self) -> None:
        if self.exchange:
            self.transport.write(self.exchange.request)

    def data_received(self, data: bytes) -> None:
        if not (exchange := self.exchange):  # It would pass for the next request's response.
            return self.close(Failure(Reason.BAD_RESPONSE))
        exchange.received += len(data)
        try:
            self._parser.feed_data(data)
        except (httptools.HttpParserError, httptools.HttpParserUpgrade):
            # A status line is an answer even when a header after it is malformed.
            exchange.status = exchange.status or self._announced or None
            return self.close(Failure(Reason.BAD_RESPONSE))
        if self._complete and self.keep_alive:
            # The TLS layer's buffer never shrinks, so a large request shortens the idle time.
            if len(exchange.request) > MAX_BYTES:
                self._idle_seconds = len(exchange.request) / MAX_BYTES
            self.exchange = None
            self._expire_at(monotonic() + self._idle_seconds)
            self._ended(self, exchange)
        elif self._complete:
            self.close()
        elif exchange.received > MAX_BYTES:
            self.close(Failure(Reason.BAD_RESPONSE))
        elif exchange.status:
            self._expire_at(min(self._deadline, monotonic() + BODY_SECONDS))
        return None

    def connection_lost(self, error: Exception | None) -> None:
        self.close(error if isinstance(error, OSError) else ConnectionResetError())
        self.detach()

    def close(self, error: OSError | Failure | None = None) -> None:
        """Without an error, the rest of a request that was answered early is still sent."""
        if not self.is_open:
            return
        self.error = error or self.error
        self._ended(self, exchange := self.detach())
        if error:
            self.transport.abort()
        else:
            self.transport.close()
            # uvloop would wait for the server for 30 s or for ever, and read all that it sends.
            seconds = BODY_SECONDS
            if exchange:
                seconds += min(len(exchange.request) / MAX_BYTES, exchange.deadline - monotonic())
            self._timer = self._loop.call_later(seconds, self.transport.abort)

    def abort(self) -> None:
        """At once, and without calling `ended`."""
        self.detach()
        self.transport.abort()

    def detach(self) -> Exchange | None:
        """Leaves the transport to its caller."""
        exchange, self.exchange, self.is_open = self.exchange, None, False
        if self._timer:
            self._timer.cancel()
        vars(self).pop("_parser", None)  # It points back here, so only the collector could free it.
        return exchange

    def _expire_at(self, deadline: float) -> None:
        """A timer for each request would cost a tenth of it, so one that fires early is kept."""
        self._deadline = deadline
        if deadline < self._timer_at:
            if self._timer:
                self._timer.cancel()
            self._timer = self._loop.call_later(deadline - monotonic() + 0.001, self._on_timer)
            self._timer_at = deadline

    def _on_timer(self) -> None:
        self._timer_at = inf
        if monotonic() >= self._deadline:
            self.close(TimeoutError())
        else:
            self._expire_at(self._deadline)

    def on_message_begin(self) -> None:
        if self._complete:
            raise httptools.HttpParserError("A second response to one request.")

    def on_status(self, phrase: bytes) -> None:
        if (status := self._parser.get_status_code()) >= 200:
            self._announced = status

    def on_header(self, name: bytes, value: bytes) -> None:
        if self.exchange:
            self.exchange.fields.append((name, value))

    def on_headers_complete(self) -> None:
        assert self.exchange
        if (status := self._parser.get_status_code()) < 200:  # An interim response, such as 103.
            self.exchange.fields.clear()
        else:
            self.exchange.status, self.keep_alive = status, self._parser.should_keep_alive()

    def on_body(self, data: bytes) -> None:
        if self.exchange:
            self.exchange.body += data

    def on_message_complete(self) -> None:
        self._complete = bool(self.exchange and self.exchange.status)
