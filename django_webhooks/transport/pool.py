"""Takes a request to a vetted address, on a kept connection or a new one."""

import asyncio
import os
from collections.abc import Coroutine, Mapping, Sequence
from concurrent.futures import Future
from functools import partial
from time import time
from typing import Any
from weakref import WeakSet

from django_webhooks.transport import tls
from django_webhooks.transport.addresses import Network, permitted
from django_webhooks.transport.connection import Connection
from django_webhooks.transport.exchange import Done, Exchange
from django_webhooks.transport.logs import log_error
from django_webhooks.transport.outcome import Failure, Outcome, Phase, Reason
from django_webhooks.transport.proxy import Proxy
from django_webhooks.transport.resolver import Lookups, in_thread, until_done
from django_webhooks.transport.sockets import connect, first_to_answer
from django_webhooks.transport.target import Target

MAX_IDLE = 1024


class Pool:
    loop: asyncio.AbstractEventLoop

    def __init__(
        self,
        allowed_networks: Sequence[Network] = (),
        ca_bundle: str | None = None,
        proxy: str | None = None,
        user_agent: str = "django-webhooks",
    ) -> None:
        self.user_agent = user_agent
        self._allowed_networks, self._ca_bundle = tuple(allowed_networks), ca_bundle
        self._context, self._lookups = tls.new_context(ca_bundle), Lookups()
        self._proxy = Proxy(proxy, self._context, self._lookups) if proxy else None
        # Most file descriptors are left to requests in flight and to the database.
        self._max_idle = min(MAX_IDLE, os.sysconf("SC_OPEN_MAX") // 4)
        # Each idle connection is in both. The longest idle come first.
        self._idle: dict[Connection, None] = {}
        self._idle_by_origin: dict[object, dict[Connection, None]] = {}
        # By client certificate. The longest unused come first.
        self._contexts: dict[str, Future[tls.Context]] = {}
        self._connections: WeakSet[Connection] = WeakSet()
        self._tasks: set[asyncio.Task[object]] = set()

    def idle(self, target: Target) -> int:
        return len(self._idle_by_origin.get(target.origin, ()))

    def post(
        self, target: Target, headers: Mapping[str, str], body: bytes, deadline: float, done: Done
    ) -> Exchange:
        exchange = Exchange(target.request(headers, body, self.user_agent), deadline)
        exchange.target, exchange.done = target, done
        if target.certificate_ends and target.certificate_ends <= time():
            done(Outcome(Reason.CLIENT_CERTIFICATE, detail="certificate expired", phase=Phase.TLS))
        elif idle := self._idle_by_origin.get(target.origin):
            connection = next(reversed(idle))
            self._take(target.origin, connection)
            connection.send(exchange)
        else:
            self.spawn(self._post_anew(exchange), done)
        return exchange

    def spawn(self, work: Coroutine[Any, Any, object], done: Done) -> None:
        """`work` sees to it that `done` is called, unless it raises."""

        def check(task: asyncio.Task[object]) -> None:
            self._tasks.remove(task)
            if not task.cancelled() and (error := task.exception()):
                done(our_fault(error))

        self._tasks.add(task := self.loop.create_task(work))
        task.add_done_callback(check)

    async def close(self) -> None:
        # First, or one that is lost meanwhile would start another task.
        for connection in list(self._connections):
            connection.abort()
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        await asyncio.sleep(0)

    async def _post_anew(self, exchange: Exchange) -> None:
        target, deadline = exchange.target, exchange.deadline
        connection = Connection(partial(self._ended, target.origin))
        try:
            exchange.enter(Phase.DNS)
            found = await self._lookups.resolve(target.host, deadline)
            if not (vetted := permitted(found, self._allowed_networks)):
                raise Failure(Reason.FORBIDDEN_ADDRESS)
            context = await self._context_for(target, deadline)
            exchange.enter(Phase.CONNECTING)
            reach: Any = self._proxy.tunnel if self._proxy else connect
            stream = await first_to_answer(reach, vetted, target.port, deadline)
            exchange.enter(Phase.TLS)
            await connection.open(stream, context, target.host, deadline)
        except (Failure, OSError) as error:
            self._fail(exchange, error)
        else:
            self._connections.add(connection)
            exchange.enter(Phase.WAITING)
            connection.send(exchange)

    async def _context_for(self, target: Target, deadline: float) -> tls.Context:
        if not (pem := target.client_certificate):
            return self._context
        loading = self._contexts.pop(pem, None)
        if not loading or (loading.done() and loading.exception()):
            loading = in_thread(partial(tls.context_with, pem, self._ca_bundle))
        self._contexts[pem] = loading
        if len(self._contexts) > tls.MAX_CONTEXTS:
            del self._contexts[next(iter(self._contexts))]
        await until_done(loading, deadline)
        try:
            return loading.result(0)
        except OSError:
            raise Failure(Reason.OUR_FAULT, "The client certificate could not be loaded") from None

    def _ended(self, origin: object, connection: Connection, exchange: Exchange | None) -> None:
        if exchange is None:
            if connection in self._idle:
                self._take(origin, connection)
        elif exchange.status:
            if connection.uses == 1:
                tls.remember_session(connection.tls)
            if connection.is_open:
                self._idle[connection] = None
                self._idle_by_origin.setdefault(origin, {})[connection] = None
                if len(self._idle) > self._max_idle:
                    next(iter(self._idle)).close()
            exchange.done(exchange.outcome())
        elif connection.uses > 1 and not exchange.received and connection.was_dropped:
            # It was closed as the request set out. Only once: the request may crash the server.
            self.spawn(self._post_anew(exchange), exchange.done)
        else:
            self._fail(exchange, connection.error)

    def _take(self, origin: object, connection: Connection) -> None:
        del self._idle[connection], self._idle_by_origin[origin][connection]
        if not self._idle_by_origin[origin]:
            del self._idle_by_origin[origin]

    def _fail(self, exchange: Exchange, error: OSError | Failure) -> None:
        self._lookups.forget(exchange.target.host)  # The server may have moved.
        outcome = exchange.failure(error)
        # Inside a tunnel, a proxy that dies or freezes looks just like an endpoint that does.
        is_silent = outcome.reason in (Reason.RESET, Reason.TIMEOUT) and not outcome.detail
        if self._proxy and is_silent:
            self.spawn(self._proxy.vouch_for(outcome, exchange.done), exchange.done)
        else:
            exchange.done(outcome)


def our_fault(error: BaseException) -> Outcome:
    log_error("Could not send a request", error)
    return Outcome(Reason.OUR_FAULT, detail=type(error).__name__)
