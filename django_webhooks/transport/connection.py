"""urllib3's HTTPS connection, held to a vetted address and to a deadline."""

import errno
import re
import select
import socket
import ssl
from http.client import HTTPException
from time import monotonic
from typing import Any

from urllib3.connection import HTTPSConnection

from django_webhooks.transport.addresses import Address
from django_webhooks.transport.outcome import Failure, Outcome, Reason
from django_webhooks.transport.response import Response

# How long a body may trail its headers. It gives an excerpt, and saves the connection.
BODY_SECONDS = 0.5

# A read of this size takes a whole TLS record, so `poll` sees all that is left to read.
_RECORD_BYTES = 16 * 1024
_TUNNEL_STATUS = re.compile(r"Tunnel connection failed: (\d+)")

HANG_UPS = (ConnectionError, ssl.SSLEOFError, ssl.SSLZeroReturnError, ssl.SSLSyscallError)


class Unanswered(ConnectionError):
    """The peer hung up before the first byte of a response."""


def time_left(deadline: float) -> float:
    seconds = deadline - monotonic()
    if seconds <= 0:
        raise TimeoutError
    return seconds


class DeadlineSocket(socket.socket):
    """A timeout starts anew at each read, so a peer that drips would outlast it."""

    deadline: float

    def recv_into(self, *args: Any, **kwargs: Any) -> int:
        self.settimeout(time_left(self.deadline))
        return super().recv_into(*args, **kwargs)


def dial(address: Address, port: int, deadline: float) -> DeadlineSocket:
    sock = DeadlineSocket(socket.AF_INET if address.version == 4 else socket.AF_INET6)
    try:
        sock.deadline = deadline
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        sock.settimeout(time_left(deadline))
        sock.connect((str(address), port))
    except BaseException as error:
        sock.close()
        # On IPv4 this means no free port. On IPv6 it means a machine without IPv6.
        if address.version == 6 and getattr(error, "errno", None) == errno.EADDRNOTAVAIL:
            raise Failure(Reason.UNREACHABLE) from error
        raise
    return sock


class Connection(HTTPSConnection):
    """urllib3 tunnels and shakes hands, but on a socket that it is given: it never dials."""

    sock: ssl.SSLSocket
    reusable = False

    def open(self, dialled: DeadlineSocket, deadline: float) -> None:
        self._dialled, self._deadline = dialled, deadline
        try:
            self.connect()
            # From here `poll` does the waiting, which takes the fewest system calls.
            self.sock.setblocking(False)
            self._poll = select.poll()
            self._poll.register(self.sock, select.POLLIN)
        except BaseException:
            self.close()
            dialled.close()
            raise

    def is_quiet(self) -> bool:
        """False if the peer hung up, or sent bytes that would pass for the next response."""
        return not self._poll.poll(0)

    def exchange(self, head: bytes, body: bytes, deadline: float) -> Outcome:
        self.reusable = False
        response = Response()
        try:
            written = self._write_request(head, body, deadline)
            self._read_head(response, deadline)
            if not response.finished:
                self._read_body(response, min(deadline, monotonic() + BODY_SECONDS))
        finally:
            response.close()
        self.reusable = written and response.reusable
        return response.outcome()

    def _new_conn(self) -> socket.socket:
        self._dialled.settimeout(time_left(self._deadline))  # Bounds the handshake as a whole.
        return self._dialled

    def _tunnel(self) -> None:
        try:
            super()._tunnel()  # type: ignore[misc, unused-ignore]
        except TimeoutError:
            raise  # The proxy took the request, and is waiting for the endpoint.
        except (OSError, HTTPException) as error:
            raise _tunnel_failure(error) from error
        self._dialled.settimeout(time_left(self._deadline))

    def _write_request(self, head: bytes, body: bytes, deadline: float) -> bool:
        try:
            if len(body) < _RECORD_BYTES:
                self._write(head + body, deadline)
            else:  # One more write is cheaper than a copy held by every thread.
                self._write(head, deadline)
                self._write(body, deadline)
        except HANG_UPS:
            return False  # It may have answered first, as with 413.
        return True

    def _write(self, data: bytes, deadline: float) -> None:
        rest = memoryview(data)
        while rest:
            try:
                rest = rest[self.sock.send(rest) :]
            except ssl.SSLWantWriteError:
                self._wait_until_writable(deadline)
            except ssl.SSLWantReadError:
                self._poll.poll(time_left(deadline) * 1000)

    def _read_head(self, response: Response, deadline: float) -> None:
        try:
            while response.status is None:
                response.feed(self._read(deadline))
        except HANG_UPS as error:
            if response.received:
                raise
            raise Unanswered from error

    def _read_body(self, response: Response, deadline: float) -> None:
        try:
            while not response.finished:
                response.feed(self._read(deadline))
        except OSError:
            pass  # The status has decided the outcome, whatever becomes of the body.

    def _read(self, deadline: float) -> bytes:
        while self._poll.poll(time_left(deadline) * 1000):
            try:
                data = self.sock.recv(_RECORD_BYTES)
            except ssl.SSLWantReadError:
                continue
            except ssl.SSLWantWriteError:
                self._wait_until_writable(deadline)
                continue
            if not data:
                raise ConnectionResetError
            return data
        raise TimeoutError

    def _wait_until_writable(self, deadline: float) -> None:
        writable = select.poll()
        writable.register(self.sock, select.POLLOUT)
        writable.poll(time_left(deadline) * 1000)


def _tunnel_failure(error: Exception) -> Failure:
    match = _TUNNEL_STATUS.match(str(error))
    if not match:
        return Failure(Reason.OUR_FAULT, "The proxy gave no valid answer")
    status = int(match[1])
    reasons = {
        403: Reason.FORBIDDEN_ADDRESS,
        500: Reason.UNREACHABLE,
        502: Reason.UNREACHABLE,
        503: Reason.UNREACHABLE,
        504: Reason.TIMEOUT,
    }
    return Failure(reasons.get(status, Reason.OUR_FAULT), f"The proxy answered {status}")
