"""Many requests at once on one thread, each to a vetted address, on a kept or a new connection."""

import asyncio
import ssl
import sys
from collections.abc import Coroutine, Mapping, Sequence
from time import monotonic, time
from typing import Any

from django_webhooks.logs import log_error
from django_webhooks.transport import sockets, tls
from django_webhooks.transport.addresses import Network, permitted
from django_webhooks.transport.connection import Connection
from django_webhooks.transport.exchange import Done, Exchange, explain, storable
from django_webhooks.transport.outcome import Failure, Outcome, Phase, Reason
from django_webhooks.transport.pool import Pool
from django_webhooks.transport.proxy import Proxy
from django_webhooks.transport.resolver import Lookups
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
        self._networks, self._ca_bundle, self.user_agent = networks, ca_bundle, user_agent
        self._context, self._lookups = tls.new_context(ca_bundle), Lookups()
        self._proxy = Proxy(proxy, self._context, self._lookups) if proxy else None
        self.loop = new_event_loop()
        # The default handler logs with `exc_info`, whose variables hold secrets.
        self.loop.set_exception_handler(
            lambda _, facts: log_error(facts["message"], facts.get("exception", Exception()))
        )
        self.pool, self._tasks = Pool(self.loop), set[asyncio.Task[object]]()

    def start(
        self, target: Target, headers: Mapping[str, str], body: bytes, timeout: float, done: Done
    ) -> None:
        """Never blocks or raises. `timeout` covers all from the name lookup to the response."""
        try:
            (target.auth or Sender.send)(self, target, headers, body, monotonic() + timeout, done)
        except Exception as error:
            done(_our_fault(error))

    def run(self, seconds: float) -> None:
        timer = self.loop.call_later(seconds, self.loop.stop)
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
        elif idle := self.pool.idle.get(target.origin):
            self.pool.send(idle.pop(), exchange)
        else:
            self.spawn(self._send_anew(exchange), done)
        return exchange

    def spawn(self, work: Coroutine[Any, Any, object], done: Done) -> None:
        """`work` sees to it that `done` is called, unless it raises."""

        def check(task: asyncio.Task[object]) -> None:
            self._tasks.remove(task)
            if not task.cancelled() and (error := task.exception()):
                done(_our_fault(error))

        self._tasks.add(task := self.loop.create_task(work))
        task.add_done_callback(check)

    async def _send_anew(self, exchange: Exchange) -> None:
        target, deadline, began = exchange.target, exchange.deadline, exchange.phases
        connection = Connection(target.origin, self._ended)
        try:
            began[Phase.DNS] = monotonic()
            found = await self._lookups.resolve(target.host, deadline)
            if not (vetted := permitted(found, self._networks)):
                raise Failure(Reason.FORBIDDEN_ADDRESS)
            own = target.client_certificate
            context = await own.context(self._ca_bundle, deadline) if own else self._context
            began[Phase.CONNECTING] = monotonic()
            reach = self._proxy.tunnel if self._proxy else sockets.connect
            stream = await sockets.first_to_answer(reach, vetted, target.port, deadline)
            began[Phase.TLS] = monotonic()
            await connection.open(stream, context, target.host, deadline)
        except (Failure, OSError) as error:
            self._fail(exchange, error)
        else:
            began[Phase.WAITING] = monotonic()
            self.pool.add(connection, exchange)

    def _ended(self, connection: Connection, exchange: Exchange | None) -> None:
        idle, error = self.pool.idle[connection.origin], connection.error
        if connection.is_open:
            idle.append(connection)
        elif connection in idle:
            idle.remove(connection)
        if exchange and exchange.status:
            if exchange.phases:  # The connection is new.
                tls.remember_session(connection.tls)
            exchange.done(exchange.outcome())
        elif exchange and error:
            is_dropped = isinstance(error, ConnectionError | ssl.SSLError) and not exchange.received
            # A kept connection closed as it set out. Only once: the request may crash the server.
            if is_dropped and not exchange.phases:
                self.spawn(self._send_anew(exchange), exchange.done)
            else:
                self._fail(exchange, error)

    def _fail(self, exchange: Exchange, error: OSError | Failure) -> None:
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
