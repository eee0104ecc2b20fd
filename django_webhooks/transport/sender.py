"""Many requests at once on one thread, each to a vetted address, on a kept or a new connection."""

import asyncio
import sys
from collections.abc import Coroutine, Mapping, Sequence
from time import monotonic, time
from typing import Any

from django_webhooks.logs import log_error
from django_webhooks.transport import sockets, tls
from django_webhooks.transport.addresses import Address, Network, permitted
from django_webhooks.transport.connection import Connection
from django_webhooks.transport.exchange import Done, Exchange, explain, storable
from django_webhooks.transport.outcome import Failure, Outcome, Phase, Reason
from django_webhooks.transport.pool import Pool
from django_webhooks.transport.proxy import Proxy
from django_webhooks.transport.resolver import Lookups
from django_webhooks.transport.stalls import PULSE, STALLED, Stalls
from django_webhooks.transport.target import Target

if sys.platform == "win32":
    from asyncio import new_event_loop
else:
    from uvloop import new_event_loop


class Sender:
    """Its loop runs only inside `run`. Another thread may do nothing but stop that."""

    def __init__(
        self, networks: Sequence[Network], ca_bundle: str | None, proxy: str | None, user_agent: str
    ) -> None:
        self._networks = networks
        self._ca_bundle = ca_bundle
        self.user_agent = user_agent
        self._client = tls.Client(tls.new_context(ca_bundle))
        self._lookups = Lookups()
        # With a context of its own, the proxy is never offered an endpoint's session.
        self._proxy = Proxy(proxy, tls.new_context(ca_bundle), self._lookups) if proxy else None
        self.loop = new_event_loop()
        # The default handler logs with `exc_info`, whose variables hold secrets.
        self.loop.set_exception_handler(
            lambda _, facts: log_error(facts["message"], facts.get("exception", Exception()))
        )
        self.pool = Pool(self.loop, self._send_anew)
        self.stalls = Stalls()
        self._tasks: set[asyncio.Task[object]] = set()

    def start(
        self, target: Target, headers: Mapping[str, str], body: bytes, timeout: float, done: Done
    ) -> None:
        """Never blocks or raises. `timeout` covers all from the name lookup to the response."""
        deadline = self.stalls.pulse() + timeout
        try:
            (target.auth or Sender.send)(self, target, headers, body, deadline, done)
        except Exception as error:
            done(_our_fault(error))

    def run(self, seconds: float) -> None:
        """For so long at most."""
        self.stalls.pulse()
        timer = self.loop.call_later(min(seconds, PULSE), self.loop.stop)
        self.loop.run_forever()
        timer.cancel()

    def close(self) -> None:
        """Requests in flight are dropped, with no outcome."""
        self.pool.close()
        for task in self._tasks:
            task.cancel()
        while self._tasks:
            self.run(0)
        self.run(0)  # The last sockets close.
        self.loop.close()

    def send(
        self, target: Target, headers: Mapping[str, str], body: bytes, deadline: float, done: Done
    ) -> Exchange:
        """One request as it stands, for a target's `auth`."""
        exchange = Exchange(target, target.request(headers, body, self.user_agent), deadline, done)
        if target.client_certificate and target.client_certificate.ends <= time():
            done(Outcome(Reason.CLIENT_CERTIFICATE, detail="certificate expired", phase=Phase.TLS))
        else:
            self.pool.send(exchange)
        return exchange

    def spawn(self, work: Coroutine[Any, Any, object], done: Done) -> None:
        """`work` sees to it that `done` is called, unless it raises."""

        def check(task: asyncio.Task[object]) -> None:
            self._tasks.remove(task)
            if not task.cancelled() and (error := task.exception()):
                done(_our_fault(error))

        task = self.loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(check)

    def _send_anew(self, exchange: Exchange) -> None:
        self.spawn(self._connect_and_send(exchange), exchange.done)

    async def _connect_and_send(self, exchange: Exchange) -> None:
        target = exchange.target
        try:
            exchange.phases[Phase.DNS] = monotonic()
            found = await self._lookups.resolve(target.host, exchange.deadline)
            vetted = permitted(found, self._networks)
            if not vetted:
                raise Failure(Reason.FORBIDDEN_ADDRESS)
            client = self._client
            if target.client_certificate:
                client = await target.client_certificate.client(self._ca_bundle, exchange.deadline)
            connection = await self._resume_or_connect(exchange, vetted, client)
        except (Failure, OSError) as error:
            self._fail(exchange, error)
            return
        if self.stalls.any_since(exchange.began):
            connection.transport.abort()
            exchange.done(STALLED)
            return
        exchange.phases[Phase.WAITING] = monotonic()
        self.pool.add(connection, exchange)

    async def _resume_or_connect(
        self, exchange: Exchange, addresses: list[Address], client: tls.Client
    ) -> Connection:
        origin = exchange.target.origin
        if saved := client.resumable(origin):
            try:
                return await self._connect(exchange, addresses, client, saved)
            except OSError as error:
                if Phase.TLS not in exchange.phases:
                    raise
                # Some servers abort every handshake that resumes a session.
                client.stop_resuming(origin)
                if isinstance(error, TimeoutError):
                    raise
        return await self._connect(exchange, addresses, client, None)

    async def _connect(
        self,
        exchange: Exchange,
        addresses: list[Address],
        client: tls.Client,
        saved: tls.Saved | None,
    ) -> Connection:
        target = exchange.target
        reach = self._proxy.tunnel if self._proxy else sockets.connect
        connection = Connection(target, self._ended)
        with client.offering(saved):
            exchange.phases.pop(Phase.TLS, None)
            exchange.phases[Phase.CONNECTING] = monotonic()
            stream = await sockets.first_to_answer(reach, addresses, target.port, exchange.deadline)
            exchange.phases[Phase.TLS] = monotonic()
            with self.pool.shaking_hands(connection):
                await connection.open(stream, client, saved, exchange.deadline)
        return connection

    def _ended(self, connection: Connection, exchange: Exchange | None) -> None:
        if connection.is_open:
            self.pool.keep(connection)
        else:
            self.pool.discard(connection)
        if not exchange:
            return
        is_first = bool(exchange.phases)
        if not is_first and connection.was_out_of_step(exchange):
            # Only once, since it goes on a new connection: the request itself may be the cause.
            exchange.forget_response()
            self._send_anew(exchange)
        elif exchange.status:
            if is_first:
                connection.remember_session()
            exchange.done(exchange.outcome())
        elif connection.error:
            self._fail(exchange, connection.error)

    def _fail(self, exchange: Exchange, error: OSError | Failure) -> None:
        if self.stalls.any_since(exchange.began):
            exchange.done(STALLED)
            return
        self._lookups.forget(exchange.target.host)  # The server may have moved.
        reason, detail = explain(error)
        outcome = Outcome(reason, detail=storable(detail.encode()), phase=exchange.slowest_phase())
        # Inside a tunnel, a proxy that dies or freezes looks just like an endpoint that does.
        if self._proxy and reason in (Reason.RESET, Reason.TIMEOUT) and not detail:
            self.spawn(self._proxy.vouch_for(outcome, exchange.done), exchange.done)
        else:
            exchange.done(outcome)


def _our_fault(error: BaseException) -> Outcome:
    log_error("Could not send a request", error)
    return Outcome(Reason.OUR_FAULT, detail=type(error).__name__)
