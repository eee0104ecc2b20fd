"""Name lookups with a deadline, which `getaddrinfo` lacks."""

import os
import socket
import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from ipaddress import ip_address
from time import monotonic
from typing import TypeVar

from django_webhooks.transport.addresses import Address
from django_webhooks.transport.loop import Steps
from django_webhooks.transport.outcome import Failure, Reason

# Spares the resolver when a receiver closes every connection, yet follows a change of DNS.
CACHE_SECONDS = 5.0


# Asked for when a name fails, to learn whether any name can be resolved.
CONTROL_NAME = "example.com"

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
        self._last_found = CONTROL_NAME

    def resolve(self, host: str, deadline: float) -> Steps[list[Address]]:
        lookup = self._start(host)
        if not lookup.done():
            # The other half of the time is kept for the control names.
            yield lookup, (monotonic() + deadline) / 2
        if lookup.done() and not isinstance(lookup.exception(), socket.gaierror | None):
            raise Failure(Reason.OUR_FAULT, str(lookup.exception()))
        if not _answered(lookup):
            controls = [self._start(name) for name in {CONTROL_NAME, self._last_found} - {host}]
            yield lookup, deadline
            for control in controls:
                if not any(map(_answered, [lookup, *controls])):
                    yield control, deadline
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


class Resolver:
    """Looks up each name on a thread of its own, shared by all who ask for it meanwhile."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._pending: dict[str, Future[list[Address]]] = {}
        self._recent: OrderedDict[str, tuple[float, list[Address]]] = OrderedDict()

    def resolve(self, host: str, deadline: float) -> list[Address]:
        """The addresses of `host`, IPv4 first: a broken IPv6 route is the commoner fault."""
        with suppress(ValueError):
            return [ip_address(host)]
        with self._lock:
            self._forget_expired()
            if host in self._recent:
                return self._recent[host][1]
            mine: Future[list[Address]] = Future()
            lookup = self._pending.setdefault(host, mine)
        if lookup is mine:
            self._start(host)
        try:
            return lookup.result(deadline - monotonic())
        except TimeoutError:
            raise Failure(Reason.DNS_TEMPORARY) from None
        except socket.gaierror as error:
            if error.errno == socket.EAI_MEMORY:
                raise MemoryError from error
            # Out of file descriptors, glibc may call any name unknown. This raises the true cause.
            os.close(os.open(os.devnull, os.O_RDONLY))
            temporary = error.errno in (socket.EAI_AGAIN, socket.EAI_FAIL)
            raise Failure(Reason.DNS_TEMPORARY if temporary else Reason.DNS) from error

    def _forget_expired(self) -> None:
        now = monotonic()
        while self._recent and next(iter(self._recent.values()))[0] <= now:
            self._recent.popitem(last=False)

    def _start(self, host: str) -> None:
        thread = threading.Thread(
            target=self._look_up, args=(host,), name="webhooks-resolver", daemon=True
        )
        try:
            thread.start()
        except Exception as error:
            self._fail(host, error)

    def _look_up(self, host: str) -> None:
        try:
            records = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)
            distinct = dict.fromkeys(ip_address(record[4][0]) for record in records)
        except Exception as error:
            self._fail(host, error)
            return
        addresses = sorted(distinct, key=lambda address: address.version)
        with self._lock:
            self._recent[host] = (monotonic() + CACHE_SECONDS, addresses)
            self._pending.pop(host).set_result(addresses)

    def _fail(self, host: str, error: Exception) -> None:
        with self._lock:
            self._pending.pop(host).set_exception(error)
