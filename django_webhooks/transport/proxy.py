"""The egress proxy: tunnels through it, and whose fault it is when one fails."""

import asyncio
from time import monotonic
from typing import Any
from urllib.parse import urlsplit

from django_webhooks.transport import sockets
from django_webhooks.transport.addresses import Address
from django_webhooks.transport.exchange import Done, explain
from django_webhooks.transport.outcome import Failure, Outcome, Reason
from django_webhooks.transport.resolver import Lookups
from django_webhooks.transport.target import basic_authorization
from django_webhooks.transport.tls import ResumingContext

PROBE_SECONDS = 0.5
# Why a tunnel failed, by the proxy's status: with 200, it closed at once. Any other is our fault.
_REASONS = {200: Reason.RESET, 403: Reason.FORBIDDEN_ADDRESS, 504: Reason.TIMEOUT}
_REASONS |= dict.fromkeys([500, 502, 503], Reason.UNREACHABLE)
# Smokescreen denies every destination in these words when it cannot tell our role, or lacks it.
_ROLE_ERRORS = (b"client role cannot be determined", b"no rule matched")


class Proxy:
    def __init__(self, url: str, context: ResumingContext, lookups: Lookups) -> None:
        try:
            parts = urlsplit(url.strip())
            is_valid = parts.scheme in ("http", "https") and parts.port != 0
        except ValueError:  # Its message may quote the password.
            is_valid = False
        if not (is_valid and parts.hostname):
            raise ValueError("The proxy must be given as http[s]://[user:password@]host[:port].")
        self._host = parts.hostname
        self._lookups = lookups
        is_secure = parts.scheme == "https"
        self._port = parts.port or (443 if is_secure else 80)
        name = self._host.rstrip(".")
        self._tls: Any = {"ssl": context, "server_hostname": name} if is_secure else {}
        userinfo = parts.netloc.rpartition("@")[0]
        self._login = userinfo and f"Proxy-Authorization: {basic_authorization(userinfo)}\r\n"

    async def tunnel(self, address: Address, port: int, deadline: float) -> Any:
        # The proxy gets the vetted address: given the name, it could resolve it to another.
        authority = f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"
        transport, status, head = await self._ask(f"CONNECT {authority}", authority, deadline)
        if status == 200 and not transport.is_closing():
            return transport
        transport.abort()
        raise Failure(_reason(status, head.lower()), f"The proxy answered {status}")

    async def vouch_for(self, outcome: Outcome, done: Done) -> None:
        """The outcome stands if the proxy gives any answer, a refusal too."""
        try:
            probe, *_ = await self._ask("OPTIONS *", self._host, monotonic() + PROBE_SECONDS)
            probe.abort()
        except (Failure, TimeoutError):
            outcome = Outcome(Reason.OUR_FAULT, detail="The proxy stopped answering")
        done(outcome)

    async def _ask(self, line: str, host: str, deadline: float) -> tuple[Any, int, bytes]:
        """The transport, the status and the head. What follows that is the endpoint's."""
        transport = None
        status = 0
        reader = asyncio.StreamReader()
        try:
            addresses = await self._lookups.resolve(self._host, deadline)
            sock = await sockets.first_to_answer(sockets.connect, addresses, self._port, deadline)
            async with asyncio.timeout(deadline - monotonic()):
                transport, _ = await asyncio.get_running_loop().create_connection(
                    lambda: asyncio.StreamReaderProtocol(reader), sock=sock, **self._tls
                )
                transport.write(f"{line} HTTP/1.1\r\nHost: {host}\r\n{self._login}\r\n".encode())
                while status < 200:  # An interim response may come first.
                    head = await reader.readuntil(b"\n")
                    status = int(head.partition(b"HTTP/1.")[2][2:5])
                    while (header := await reader.readuntil(b"\n")).strip():
                        head += header
            return transport, status, head
        except BaseException as error:
            if transport:
                transport.abort()
            is_refusal = isinstance(error, Failure | OSError | EOFError | ValueError)
            if isinstance(error, TimeoutError) or not is_refusal:
                raise
            self._lookups.forget(self._host)
            cause = explain(error)[0].value
            raise Failure(Reason.OUR_FAULT, f"The proxy cannot be used: {cause}") from None


def _reason(status: int, head: bytes) -> Reason:
    """Why a tunnel failed. The head of the proxy's response is in lower case."""
    # An overloaded proxy asks for a wait. One that could not reach the endpoint does not.
    if status == 503 and b"\nretry-after:" in head:
        return Reason.OUR_FAULT
    if b"\nx-smokescreen-error:" in head:
        if status == 500 or any(words in head for words in _ROLE_ERRORS):
            return Reason.OUR_FAULT
        if status == 407:
            return Reason.FORBIDDEN_ADDRESS
    return _REASONS.get(status, Reason.OUR_FAULT)
