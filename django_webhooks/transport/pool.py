"""Takes a request to a vetted address, on a kept connection or a new one."""

import asyncio
import os
import sys
from collections.abc import Coroutine, Mapping, Sequence
from functools import partial
from time import time
from typing import Any
from weakref import WeakSet

from django_webhooks.logs import log_error
from django_webhooks.transport import tls
from django_webhooks.transport.addresses import Network, permitted
from django_webhooks.transport.connection import Connection
from django_webhooks.transport.exchange import Done, Exchange
from django_webhooks.transport.outcome import Failure, Outcome, Phase, Reason
from django_webhooks.transport.proxy import Proxy
from django_webhooks.transport.resolver import Lookups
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
        descriptors = MAX_IDLE if sys.platform == "win32" else os.sysconf("SC_OPEN_MAX")
        self._max_idle = min(MAX_IDLE, descriptors // 4)
        # By origin. The longest idle come first, among the origins and in each.
        self._idle: dict[str, list[Connection]] = {}
        self._idle_count = 0
        self._unwritten: list[Connection] = []
        self._connections: WeakSet[Connection] = WeakSet()
        self._tasks: set[asyncio.Task[object]] = set()

    def idle(self, origin: str) -> int:
        return len(self._idle.get(origin, ()))

    def post(
        self, target: Target, headers: Mapping[str, str], body: bytes, deadline: float, done: Done
    ) -> Exchange:
        exchange = Exchange(target.request(headers, body, self.user_agent), deadline)
        exchange.target, exchange.done = target, done
        if target.client_certificate and target.client_certificate.ends <= time():
            done(Outcome(Reason.CLIENT_CERTIFICATE, detail="certificate expired", phase=Phase.TLS))
        elif target.origin in self._idle:
            (connection := self._take(target.origin, -1)).attach(exchange)
            if not self._unwritten:
                self.loop.call_soon(self._write)
            self._unwritten.append(connection)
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

    def _write(self) -> None:
        """All together: each system call empties the processor's cache of the code around it."""
        connections, self._unwritten = self._unwritten, []
        for connection in connections:
            connection.write()

    async def _post_anew(self, exchange: Exchange) -> None:
        target, deadline = exchange.target, exchange.deadline
        connection = Connection(partial(self._ended, target.origin))
        try:
            exchange.enter(Phase.DNS)
            found = await self._lookups.resolve(target.host, deadline)
            if not (vetted := permitted(found, self._allowed_networks)):
                raise Failure(Reason.FORBIDDEN_ADDRESS)
            own = target.client_certificate
            context = await own.context(self._ca_bundle, deadline) if own else self._context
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
            connection.attach(exchange)
            connection.write()

    def _ended(self, origin: str, connection: Connection, exchange: Exchange | None) -> None:
        if exchange is None:
            if connection in self._idle.get(origin, ()):
                self._take(origin, self._idle[origin].index(connection))
        elif exchange.status:
            if connection.uses == 1:
                tls.remember_session(connection.tls)
            if connection.is_open:
                self._idle[origin] = idle = self._idle.pop(origin, [])
                idle.append(connection)
                self._idle_count += 1
                if self._idle_count > self._max_idle:
                    next(iter(self._idle.values()))[0].close()
            exchange.done(exchange.outcome())
        elif connection.uses > 1 and not exchange.received and connection.was_dropped:
            # It was closed as the request set out. Only once: the request may crash the server.
            self.spawn(self._post_anew(exchange), exchange.done)
        else:
            self._fail(exchange, connection.error)

    def _take(self, origin: str, index: int) -> Connection:
        self._idle_count -= 1
        idle = self._idle[origin]
        return (idle if len(idle) > 1 else self._idle.pop(origin)).pop(index)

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
