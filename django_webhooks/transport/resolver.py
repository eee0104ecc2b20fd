"""Name lookups with a deadline, which `getaddrinfo` lacks."""

import asyncio
import os
import socket
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from ipaddress import ip_address
from time import monotonic
from typing import TypeVar

from django_webhooks.transport.addresses import Address
from django_webhooks.transport.outcome import Failure, Reason
from django_webhooks.transport.tls import MAX_HOSTS

# Asked for when a name fails, to learn whether any name can be resolved.
CONTROL_NAME = "example.com"
DNS_SECONDS = 30.0

T = TypeVar("T")


def look_up(host: str) -> list[Address]:
    """The addresses of `host`, IPv4 first: a broken IPv6 route is the commoner fault."""
    try:
        records = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror:
        # Out of file descriptors, glibc may call any name unknown. This raises the true cause.
        os.close(os.open(os.devnull, os.O_RDONLY))
        raise
    distinct = dict.fromkeys(ip_address(record[4][0]) for record in records)
    return sorted(distinct, key=lambda address: address.version)


def in_thread(function: Callable[[], T]) -> Future[T]:
    """A thread of its own: in a pool, a few slow calls would hold up all the others."""
    future: Future[T] = Future()

    def run() -> None:
        try:
            future.set_result(function())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=run, name="webhooks-transport", daemon=True).start()
    return future


async def until_done(future: Future[T], until: float) -> None:
    """Or until that time. The thread cannot be stopped, and may outlive the loop."""
    if future.done():
        return
    loop, done = asyncio.get_running_loop(), asyncio.Event()
    future.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(done.set))
    with suppress(TimeoutError):
        async with asyncio.timeout(until - monotonic()):
            await done.wait()


def start_lookup(host: str) -> Future[list[Address]]:
    try:
        address = ip_address(host)
    except ValueError:
        return in_thread(lambda: look_up(host))
    known: Future[list[Address]] = Future()
    known.set_result([address])
    return known


class Lookups:
    """One lookup at a time for each name, shared by all who ask for it meanwhile."""

    def __init__(self) -> None:
        self._running: dict[str, Future[list[Address]]] = {}
        self._found: dict[str, tuple[list[Address], float]] = {}
        self._last_found = CONTROL_NAME

    async def resolve(self, host: str, deadline: float) -> list[Address]:
        addresses, expires = self._found.pop(host, ([], 0))
        if expires <= monotonic():
            addresses, expires = await self._ask(host, deadline), monotonic() + DNS_SECONDS
        self._found[host] = addresses, expires
        if len(self._found) > MAX_HOSTS:
            self.forget(next(iter(self._found)))
        return addresses

    def forget(self, host: str) -> None:
        self._found.pop(host, None)

    async def _ask(self, host: str, deadline: float) -> list[Address]:
        lookup = self._start(host)
        # The other half of the time is kept for the control names.
        await until_done(lookup, (monotonic() + deadline) / 2)
        if lookup.done() and not isinstance(lookup.exception(), socket.gaierror | None):
            raise Failure(Reason.OUR_FAULT, str(lookup.exception()))
        if not _answered(lookup):
            controls = [self._start(name) for name in {CONTROL_NAME, self._last_found} - {host}]
            await until_done(lookup, deadline)
            for control in controls:
                if not any(map(_answered, [lookup, *controls])):
                    await until_done(control, deadline)
            if not _answered(lookup):
                if any(map(_answered, controls)):
                    raise Failure(Reason.DNS_TEMPORARY)
                raise Failure(Reason.OUR_FAULT, "The resolver answers for no name")
        if lookup.exception():
            raise Failure(Reason.DNS)
        if host != str(lookup.result()[0]):
            self._last_found = host
        return lookup.result()

    def _start(self, host: str) -> Future[list[Address]]:
        lookup = self._running.get(host)
        if not lookup or lookup.done():
            lookup = self._running[host] = start_lookup(host)
            lookup.add_done_callback(lambda _: self._running.pop(host, None))
        return lookup


def _answered(lookup: Future[list[Address]]) -> bool:
    """With addresses, or with "no such name"."""
    if not lookup.done():
        return False
    error = lookup.exception()
    if isinstance(error, socket.gaierror):
        return error.errno not in (socket.EAI_AGAIN, socket.EAI_FAIL, socket.EAI_MEMORY)
    return error is None
