"""The egress proxy: tunnels through it, and whose fault it is when one fails."""

import asyncio
from time import monotonic
from urllib.parse import urlsplit

from django_webhooks.transport.addresses import Address
from django_webhooks.transport.connection import Connection
from django_webhooks.transport.exchange import Done, Exchange
from django_webhooks.transport.headers import head_template
from django_webhooks.transport.outcome import Failure, Outcome, Reason
from django_webhooks.transport.resolver import Lookups
from django_webhooks.transport.sockets import connect, first_to_answer
from django_webhooks.transport.target import basic_authorization
from django_webhooks.transport.tls import Context

PROBE_SECONDS = 0.5


class _Tunnel(Connection):
    def on_headers_complete(self) -> None:
        """What follows the proxy's headers is the endpoint's."""
        super().on_headers_complete()
        self.on_message_complete()
        self.keep_alive = True


class Proxy:
    def __init__(self, url: str, context: Context, lookups: Lookups) -> None:
        try:
            parts = urlsplit(url.strip())
            is_valid = parts.scheme in ("http", "https") and parts.port != 0
        except ValueError:  # Its message may quote the password.
            is_valid = False
        if not (is_valid and parts.hostname):
            raise ValueError("The proxy must be given as http[s]://[user:password@]host[:port].")
        self._context = context if parts.scheme == "https" else None
        self._host, self._port = parts.hostname, parts.port or (443 if self._context else 80)
        userinfo = parts.netloc.rpartition("@")[0]
        self._headers = {"Proxy-Authorization": basic_authorization(userinfo)} if userinfo else {}
        self._lookups = lookups

    async def tunnel(self, address: Address, port: int, deadline: float) -> asyncio.Transport:
        # The proxy gets the vetted address: given the name, it could resolve it to another.
        authority = f"[{address}]:{port}" if address.version == 6 else f"{address}:{port}"
        tunnel, answer = await self._ask(f"CONNECT {authority}", authority, deadline)
        if answer.status == 200 and not tunnel.transport.is_closing():
            tunnel.detach()
            return tunnel.transport
        tunnel.abort()
        match answer.status:
            case 200:
                reason = Reason.RESET
            case 403:
                reason = Reason.FORBIDDEN_ADDRESS
            case 407 if "x-smokescreen-error" in answer.headers():
                reason = Reason.FORBIDDEN_ADDRESS
            case 500 | 502 | 503:
                reason = Reason.UNREACHABLE
            case 504:
                reason = Reason.TIMEOUT
            case _:
                reason = Reason.OUR_FAULT
        raise Failure(reason, f"The proxy answered {answer.status}")

    async def vouch_for(self, outcome: Outcome, done: Done) -> None:
        """The outcome stands if the proxy gives any answer, a refusal too."""
        try:
            probe, _ = await self._ask("OPTIONS *", self._host, monotonic() + PROBE_SECONDS)
            probe.abort()
        except (Failure, TimeoutError):
            outcome = Outcome(Reason.OUR_FAULT, detail="The proxy stopped answering")
        done(outcome)

    async def _ask(self, line: str, host: str, deadline: float) -> tuple[Connection, Exchange]:
        ended = asyncio.Event()
        tunnel = _Tunnel(lambda *_: ended.set())
        head = head_template(line, {"Host": host, **self._headers}) % ()
        exchange = Exchange(head.encode(), deadline)
        try:
            addresses = await self._lookups.resolve(self._host, deadline)
            sock = await first_to_answer(connect, addresses, self._port, deadline)
            await tunnel.open(sock, self._context, self._host, deadline)
            tunnel.attach(exchange)
            tunnel.write()
            try:
                await ended.wait()
            except asyncio.CancelledError:
                tunnel.abort()
                raise
            if not exchange.status:
                raise tunnel.error
        except TimeoutError:
            raise
        except (Failure, OSError) as error:
            self._lookups.forget(self._host)
            cause = exchange.failure(error).reason.value
            raise Failure(Reason.OUR_FAULT, f"The proxy cannot be used: {cause}") from None
        return tunnel, exchange
