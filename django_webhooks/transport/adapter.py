"""New connections: from requests' adapter and its pools, to vetted addresses only."""

import ssl
from collections.abc import Callable, Sequence
from functools import partial
from time import monotonic
from typing import Any, TypeVar, cast
from urllib.parse import SplitResult, urlsplit

from requests.adapters import HTTPAdapter
from requests.utils import DEFAULT_CA_BUNDLE_PATH
from urllib3 import HTTPSConnectionPool

from django_webhooks.transport.addresses import Address, Network, permitted
from django_webhooks.transport.connection import Connection, DeadlineSocket, dial, time_left
from django_webhooks.transport.outcome import Failure, Reason
from django_webhooks.transport.resolver import Resolver
from django_webhooks.transport.target import Target, basic_authorization

# How long one address may take to connect while others wait their turn.
ADDRESS_SECONDS = 2.0
PROBE_SECONDS = 0.5

T = TypeVar("T")


class Pool(HTTPSConnectionPool):
    ConnectionCls = Connection


class Adapter(HTTPAdapter):
    def __init__(
        self, allowed_networks: Sequence[Network], ca_bundle: str | None, proxy: str | None
    ) -> None:
        self._allowed_networks = tuple(allowed_networks)
        self._proxy = _parse_proxy(proxy) if proxy else None
        self._resolver = Resolver()
        # One context for all: loading a trust store costs as much as ten handshakes.
        self._context = ssl.create_default_context(cafile=ca_bundle or DEFAULT_CA_BUNDLE_PATH)
        self._context.minimum_version = ssl.TLSVersion.TLSv1_2
        super().__init__(pool_connections=1024, pool_maxsize=1)

    def init_poolmanager(self, *args: Any, **kwargs: Any) -> None:
        super().init_poolmanager(*args, **kwargs, ssl_context=self._context)
        self.poolmanager.pool_classes_by_scheme = {"https": Pool}

    def connect(self, target: Target, deadline: float) -> Connection:
        addresses = permitted(self._resolver.resolve(target.host, deadline), self._allowed_networks)
        if not addresses:
            raise Failure(Reason.FORBIDDEN_ADDRESS)
        if self._proxy:
            tunnel = partial(self._tunnel, self._proxy, target, deadline)
            return _first_that_works(tunnel, addresses, deadline)
        connection = self._new_connection(target)
        connection.open(_dial_any(addresses, target.port, deadline), deadline)
        return connection

    def proxy_is_down(self) -> bool:
        """Inside a tunnel, a proxy that dies or freezes looks just like an endpoint that does."""
        if not self._proxy:
            return False
        try:
            with _dial_proxy(self._resolver, self._proxy, monotonic() + PROBE_SECONDS) as sock:
                sock.sendall(b"OPTIONS * HTTP/1.0\r\n\r\n")
                return not sock.recv_into(bytearray(1))  # Any answer will do, a refusal too.
        except (OSError, Failure):
            return True

    def _new_connection(self, target: Target) -> Connection:
        pool = self.poolmanager.connection_from_host(target.host, target.port, "https")
        return cast(Connection, pool._new_conn())

    def _tunnel(
        self, proxy: SplitResult, target: Target, deadline: float, address: Address, turn: float
    ) -> Connection:
        userinfo = proxy.netloc.rpartition("@")[0]
        headers = {"Proxy-Authorization": basic_authorization(userinfo)} if userinfo else {}
        connection = self._new_connection(target)
        # The proxy gets the vetted address: given the name, it could resolve it to another.
        connection.set_tunnel(str(address), target.port, headers)
        connection.server_hostname = target.host
        try:
            sock = _dial_proxy(self._resolver, proxy, deadline)
        except (OSError, Failure) as error:
            raise Failure(Reason.OUR_FAULT, "The proxy cannot be reached") from error
        sock.deadline = turn
        connection.open(sock, deadline)
        return connection


def _parse_proxy(url: str) -> SplitResult:
    try:
        proxy = urlsplit(url.strip())
        if proxy.scheme == "http" and proxy.hostname and proxy.port != 0:
            return proxy
    except ValueError:
        pass  # Its message may quote the password.
    raise ValueError("The proxy must be given as http://[user:password@]host[:port].")


def _dial_proxy(resolver: Resolver, proxy: SplitResult, deadline: float) -> DeadlineSocket:
    return _dial_any(resolver.resolve(proxy.hostname or "", deadline), proxy.port or 80, deadline)


def _dial_any(addresses: Sequence[Address], port: int, deadline: float) -> DeadlineSocket:
    return _first_that_works(lambda address, turn: dial(address, port, turn), addresses, deadline)


def _first_that_works(
    connect: Callable[[Address, float], T], addresses: Sequence[Address], deadline: float
) -> T:
    """Give each address a turn, and the last all the time left. The first failure is reported."""
    errors = []
    for address in addresses:
        turn = deadline
        if address != addresses[-1]:
            turn = monotonic() + min(ADDRESS_SECONDS, time_left(deadline) / 2)
        try:
            return connect(address, turn)
        except (OSError, Failure) as error:
            errors.append(error)
            if isinstance(error, Failure) and error.reason is Reason.OUR_FAULT:
                break
    raise errors[0]
