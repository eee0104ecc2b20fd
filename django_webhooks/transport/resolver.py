"""Name lookups with a deadline, which `getaddrinfo` lacks."""

import asyncio
import os
import socket
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from ipaddress import ip_address
from threading import Thread
from time import monotonic
from typing import TypeVar

from django_webhooks.transport.addresses import Address, literal
from django_webhooks.transport.outcome import Failure, Reason
from django_webhooks.transport.tls import MAX_HOSTS

# Asked for when a name fails, to learn whether any name can be resolved.
CONTROL_NAME = "example.com"
DNS_SECONDS = 30.0

T = TypeVar("T")
Lookup = Future[list[Address] | None]


def look_up(host: str) -> list[Address] | None:
    """IPv4 first, since a broken IPv6 route is the commoner fault. None if no answer came."""
    try:
        records = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    except socket.gaierror as error:
        # Out of file descriptors, glibc may call any name unknown. This raises the true cause.
        os.close(os.open(os.devnull, os.O_RDONLY))
        return None if error.errno in (socket.EAI_AGAIN, socket.EAI_FAIL, socket.EAI_MEMORY) else []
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

    Thread(target=run, name="webhooks-transport", daemon=True).start()
    return future


async def until_done(future: Future[T], until: float) -> None:
    """Or until that time. The thread cannot be stopped, and may outlive the loop."""
    if not future.done():
        loop = asyncio.get_running_loop()
        done = asyncio.Event()
        future.add_done_callback(lambda _: loop.is_closed() or loop.call_soon_threadsafe(done.set))
        with suppress(TimeoutError):
            async with asyncio.timeout(until - monotonic()):
                await done.wait()


class Lookups:
    """One lookup at a time for each name, whose addresses all who ask for it share."""

    def __init__(self) -> None:
        self._lookups: dict[tuple[str, float], tuple[Lookup, float]] = {}
        self._last_found = CONTROL_NAME

    async def resolve(self, host: str, deadline: float) -> list[Address]:
        if addresses := literal(host):
            return addresses
        lookup = self._start(host, DNS_SECONDS)
        controls = []
        # The other half of the time is kept for the control names.
        await until_done(lookup, (monotonic() + deadline) / 2)
        if _answer(lookup) is None:
            controls = [self._start(name, 0) for name in {CONTROL_NAME, self._last_found} - {host}]
            await until_done(lookup, deadline)
        if lookup.done() and lookup.exception():
            raise Failure(Reason.OUR_FAULT, str(lookup.exception()))
        if found := _answer(lookup):
            self._last_found = host
            return found
        if found is not None:
            raise Failure(Reason.DNS)
        for control in controls:
            if all(_answer(each) is None for each in controls):
                await until_done(control, deadline)
        if any(_answer(each) is not None for each in controls):
            raise Failure(Reason.DNS_TEMPORARY)
        raise Failure(Reason.OUR_FAULT, "The resolver answers for no name")

    def forget(self, host: str) -> None:
        if (key := (host, DNS_SECONDS)) in self._lookups and self._lookups[key][0].done():
            del self._lookups[key]

    def _start(self, host: str, max_age: float) -> Lookup:
        lookup, started = self._lookups.pop((host, max_age), (None, 0.0))
        is_fresh = lookup and _answer(lookup) and monotonic() < started + max_age
        if not lookup or (lookup.done() and not is_fresh):
            lookup = in_thread(lambda: look_up(host))
            started = monotonic()
        self._lookups[host, max_age] = lookup, started
        if len(self._lookups) > MAX_HOSTS:
            del self._lookups[next(iter(self._lookups))]
        return lookup


def _answer(lookup: Lookup) -> list[Address] | None:
    return lookup.result() if lookup.done() and not lookup.exception() else None
