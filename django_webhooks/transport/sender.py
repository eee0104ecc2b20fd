"""Many requests at once on one thread, each from its name lookup to its outcome."""

import os
import ssl
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import ceil
from time import monotonic
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import urlsplit

import pycurl
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from django_webhooks.transport.addresses import Address, Network, permitted
from django_webhooks.transport.headers import curl_headers
from django_webhooks.transport.logs import log_error
from django_webhooks.transport.loop import Loop, Steps
from django_webhooks.transport.outcome import Failure, Outcome, Phase, Reason
from django_webhooks.transport.resolver import KEEP_SECONDS, Lookups
from django_webhooks.transport.target import Target
from django_webhooks.transport.transfer import OPTIONS, Transfer

MAX_IDLE = 1024  # Each takes about 100 KB.
MAX_ORIGINS = 8192
# Through a proxy, how long one address may take to connect while others wait their turn.
ADDRESS_SECONDS = 2.0
PROBE_SECONDS = 0.5

Tag = TypeVar("Tag")


class Proxy(NamedTuple):
    url: str
    host: str
    port: int


class Origin:
    """What is remembered of one host and port."""

    def __init__(self, host: str, port: int) -> None:
        self.host, self.port = host, port
        self.addresses: list[str] = []
        self.expires = 0.0
        # libcurl's common cache holds the TLS sessions of only 25 hosts.
        self.share = pycurl.CurlShare()
        self.share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_SSL_SESSION)
        self.share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_DNS)

    def remember(self, addresses: Sequence[Address]) -> None:
        self.addresses, self.expires = list(map(str, addresses)), monotonic() + KEEP_SECONDS

    def dns_entry(self) -> str:
        """Given this, libcurl looks up nothing itself."""
        return f"{_bracketed(self.host)}:{self.port}:{','.join(map(_bracketed, self.addresses))}"


class Sender(Generic[Tag]):
    """One thread starts requests and waits for them. Only `wake` may be called from another."""

    def __init__(
        self,
        *,
        allowed_networks: Sequence[Network] = (),
        ca_bundle: str | None = None,
        proxy: str | None = None,
        user_agent: str = "django-webhooks",
    ) -> None:
        self._allowed_networks = tuple(allowed_networks)
        self._user_agent = user_agent
        self._proxy = _parse_proxy(proxy) if proxy else None
        if ca_bundle:  # libcurl would not read it until the first request.
            ssl.create_default_context(cafile=ca_bundle)
        self._options: dict[int, Any] = {
            **OPTIONS,
            pycurl.PROXY: self._proxy.url if self._proxy else "",
            pycurl.CAINFO: os.fsencode(ca_bundle or DEFAULT_CA_BUNDLE_PATH),
            pycurl.PROXY_CAINFO: os.fsencode(ca_bundle or DEFAULT_CA_BUNDLE_PATH),
        }
        # Most file descriptors are left to requests in flight and to the database.
        self._loop = Loop(min(MAX_IDLE, os.sysconf("SC_OPEN_MAX") // 4))
        self._lookups = Lookups()
        self._origin = lru_cache(MAX_ORIGINS)(Origin)
        self._proxy_origin = Origin(*self._proxy[1:]) if self._proxy else Origin("", 0)
        self._spare: list[Transfer] = []
        self._finished: list[tuple[Tag, Outcome]] = []
        self._in_flight = 0
        self._woken = False

    def __len__(self) -> int:
        """The requests whose outcome `wait` has yet to return."""
        return self._in_flight

    def __bool__(self) -> bool:
        return True

    def start(
        self, target: Target, headers: Mapping[str, str], body: bytes, timeout: float, tag: Tag
    ) -> None:
        """Never blocks or raises. `timeout` covers all from the name lookup to the response."""
        self._in_flight += 1
        self._loop.run(self._attempt(target, headers, body, monotonic() + timeout, tag))

    def wait(self, seconds: float) -> list[tuple[Tag, Outcome]]:
        """Does the work, until a request has ended, `wake` is called or the time is up."""
        until = monotonic() + seconds
        self._loop.turn(0 if self._finished or self._woken else until)
        while not (self._finished or self._woken) and monotonic() < until:
            self._loop.turn(until)
        finished, self._finished, self._woken = self._finished, [], False
        self._in_flight -= len(finished)
        return finished

    def wake(self) -> None:
        self._woken = True
        self._loop.wake()

    def post(
        self: "Sender[Any]", target: Target, headers: Mapping[str, str], body: bytes, timeout: float
    ) -> Outcome:
        """One request, for a sender that has no other in flight."""
        self.start(target, headers, body, timeout, None)
        while not (finished := self.wait(timeout)):
            pass
        return finished[0][1]

    def close(self) -> None:
        """Requests in flight are dropped, with no outcome."""
        self._loop.close()
        while self._spare:
            self._spare.pop().handle.close()
        self._origin.cache_clear()

    def _attempt(
        self, target: Target, headers: Mapping[str, str], body: bytes, deadline: float, tag: Tag
    ) -> Steps[None]:
        try:
            lines = curl_headers(target.headers(headers, self._user_agent))
            outcome = yield from self._send(target, lines, body, deadline)
        except Failure as failure:
            outcome = Outcome(failure.reason, detail=failure.detail, phase=Phase.DNS)
        except Exception as error:
            log_error(f"Could not send to {target!r}", error)
            outcome = Outcome(Reason.OUR_FAULT, detail=type(error).__name__)
        self._finished.append((tag, outcome))

    def _send(
        self, target: Target, lines: list[str], body: bytes, deadline: float
    ) -> Steps[Outcome]:
        origin, began = self._origin(target.host, target.port), monotonic()
        if origin.expires <= began:
            found = yield from self._lookups.resolve(target.host, deadline)
            if not (vetted := permitted(found, self._allowed_networks)):
                raise Failure(Reason.FORBIDDEN_ADDRESS)
            origin.remember(vetted)
        if self._proxy and self._proxy_origin.expires <= began:
            try:
                found = yield from self._lookups.resolve(self._proxy.host, deadline)
            except Failure:
                raise Failure(Reason.OUR_FAULT, "The proxy's name cannot be resolved") from None
            self._proxy_origin.remember(found)
        resolved = monotonic()
        transfer = self._spare.pop() if self._spare else Transfer(self._loop, self._options)
        handle = transfer.handle
        if transfer.addresses is not origin.addresses:
            transfer.addresses = origin.addresses
            handle.unsetopt(pycurl.SHARE)
            handle.setopt(pycurl.SHARE, origin.share)
            handle.setopt(pycurl.RESOLVE, [origin.dns_entry()])
        handle.setopt(pycurl.URL, target.url)
        handle.setopt(pycurl.HTTPHEADER, lines)
        handle.setopt(pycurl.POSTFIELDS, body)
        if self._proxy:
            outcome = yield from self._tunnel(transfer, target, deadline)
        else:
            handle.setopt(pycurl.TIMEOUT_MS, _milliseconds(deadline))
            outcome = transfer.outcome((yield handle), target.hide)
        if outcome.reason is not Reason.OK:
            phase = transfer.slowest_phase(resolved - began, monotonic() - resolved)
            outcome = outcome._replace(phase=phase)
            if outcome.status is None:
                origin.expires = self._proxy_origin.expires = 0  # The server may have moved.
            if transfer.may_lack_certificate(outcome):
                handle.setopt(pycurl.TIMEOUT_MS, _milliseconds(deadline))
                if (yield from transfer.asks_for_certificate()):
                    outcome = Outcome(Reason.CLIENT_CERTIFICATE, phase=Phase.TLS)
                handle.close()
                return outcome
        transfer.clear()
        if len(self._spare) < MAX_IDLE:
            self._spare.append(transfer)
        else:
            handle.close()
        return outcome

    def _tunnel(self, transfer: Transfer, target: Target, deadline: float) -> Steps[Outcome]:
        handle = transfer.handle
        for address in transfer.addresses:
            transfer.clear()
            turn = left = _milliseconds(deadline)
            if address != transfer.addresses[-1]:
                turn = ceil(min(ADDRESS_SECONDS * 1000, left / 2))
            # The proxy gets the vetted address: given the name, it could resolve it to another.
            handle.setopt(pycurl.CONNECT_TO, [f"::{_bracketed(address)}:"])
            handle.setopt(pycurl.RESOLVE, [self._proxy_origin.dns_entry()])
            handle.setopt(pycurl.CONNECTTIMEOUT_MS, turn)
            handle.setopt(pycurl.TIMEOUT_MS, left)
            outcome = transfer.outcome((yield handle), target.hide)
            if transfer.connected or outcome.reason is Reason.OUR_FAULT:
                break
        # Inside a tunnel, a proxy that dies or freezes looks just like an endpoint that does.
        if outcome.reason in (Reason.RESET, Reason.TIMEOUT) and not (yield from self._probe()):
            return Outcome(Reason.OUR_FAULT, detail="The proxy stopped answering")
        return outcome

    def _probe(self) -> Steps[bool]:
        """Whether the proxy gives any answer, a refusal too."""
        options = {
            **self._options,
            pycurl.PROXY: "",
            pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
            pycurl.URL: self._options[pycurl.PROXY],
            pycurl.RESOLVE: [self._proxy_origin.dns_entry()],
            pycurl.CUSTOMREQUEST: "OPTIONS",
            pycurl.REQUEST_TARGET: "*",
            pycurl.FORBID_REUSE: True,
            pycurl.TIMEOUT_MS: ceil(PROBE_SECONDS * 1000),
        }
        probe = Transfer(self._loop, options)
        probe.addresses = self._proxy_origin.addresses
        yield probe.handle
        probe.handle.close()
        return bool(probe.head)


def _parse_proxy(url: str) -> Proxy:
    try:
        proxy = urlsplit(url.strip())
        if proxy.scheme in ("http", "https") and proxy.hostname and proxy.port != 0:
            # libcurl's default port for a proxy is 1080.
            port = proxy.port or (443 if proxy.scheme == "https" else 80)
            netloc = proxy.netloc if proxy.port else f"{proxy.netloc}:{port}"
            return Proxy(f"{proxy.scheme}://{netloc}", proxy.hostname, port)
    except ValueError:
        pass  # Its message may quote the password.
    raise ValueError("The proxy must be given as http[s]://[user:password@]host[:port].")


def _bracketed(address: str) -> str:
    return f"[{address}]" if ":" in address else address


def _milliseconds(deadline: float) -> int:
    return max(1, ceil((deadline - monotonic()) * 1000))  # To libcurl, 0 means no limit.
