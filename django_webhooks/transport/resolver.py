"""Name lookups with a deadline, which `getaddrinfo` lacks."""

import os
import socket
import threading
from collections import OrderedDict
from concurrent.futures import Future
from contextlib import suppress
from ipaddress import ip_address
from time import monotonic

from django_webhooks.transport.addresses import Address
from django_webhooks.transport.outcome import Failure, Reason

# Spares the resolver when a receiver closes every connection, yet follows a change of DNS.
CACHE_SECONDS = 5.0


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
