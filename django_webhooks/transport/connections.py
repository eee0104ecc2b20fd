"""Takes a request to a vetted address, directly or through the proxy."""

import os
import ssl
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from math import ceil
from time import monotonic, time
from typing import Any
from urllib.parse import urlsplit

import pycurl
from cryptography import x509
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from django_webhooks.transport.addresses import Address, Network, permitted
from django_webhooks.transport.headers import curl_headers
from django_webhooks.transport.loop import MAX_IDLE, Loop, Steps
from django_webhooks.transport.outcome import Failure, Outcome, Phase, Reason
from django_webhooks.transport.resolver import Lookups
from django_webhooks.transport.target import Target
from django_webhooks.transport.transfer import OPTIONS, Transfer, milliseconds_until

MAX_ORIGINS = 4096  # Each takes about 30 KB.
DNS_SECONDS = 30.0
# Through a proxy, how long one address may take to connect while others wait their turn.
ADDRESS_SECONDS = 2.0
PROBE_SECONDS = 0.5


class Origin:
    """The addresses and TLS sessions of one host and port, for one client certificate."""

    def __init__(self, host: str, port: int, certificate: bytes | None = None) -> None:
        self.host, self.port, self.certificate = host, port, certificate
        self.addresses: list[str] = []
        self.expires = 0.0
        leaf = x509.load_pem_x509_certificate(certificate) if certificate else None
        self.certificate_ends = leaf.not_valid_after_utc.timestamp() if leaf else None
        # libcurl's common cache would hold the sessions of only 25 hosts.
        self.share = pycurl.CurlShare()
        self.share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_SSL_SESSION)
        self.share.setopt(pycurl.SH_SHARE, pycurl.LOCK_DATA_DNS)

    def remember(self, addresses: Sequence[Address]) -> None:
        self.addresses, self.expires = list(map(str, addresses)), monotonic() + DNS_SECONDS

    def dns_entry(self) -> str:
        """Given this, libcurl looks up nothing itself."""
        return f"{_bracketed(self.host)}:{self.port}:{','.join(map(_bracketed, self.addresses))}"

    def apply(self, transfer: Transfer) -> None:
        handle, transfer.addresses = transfer.handle, self.addresses
        handle.unsetopt(pycurl.SHARE)
        handle.setopt(pycurl.SHARE, self.share)
        handle.setopt(pycurl.RESOLVE, [self.dns_entry()])
        # libcurl reuses a connection only for the certificate that it was made with.
        handle.setopt(pycurl.SSLCERT_BLOB, self.certificate)
        handle.setopt(pycurl.SSLKEY_BLOB, self.certificate)


class Connections:
    def __init__(
        self,
        allowed_networks: Sequence[Network],
        ca_bundle: str | None,
        proxy: str | None,
    ) -> None:
        self._allowed_networks = tuple(allowed_networks)
        self._proxy: Origin | None
        proxy_url, self._proxy = _parse_proxy(proxy) if proxy else ("", None)
        if ca_bundle:  # libcurl would not read it until the first request.
            ssl.create_default_context(cafile=ca_bundle)
        bundle = os.fsencode(ca_bundle or DEFAULT_CA_BUNDLE_PATH)
        self._options: dict[int, Any] = {
            **OPTIONS,
            pycurl.PROXY: proxy_url,
            pycurl.CAINFO: bundle,
            pycurl.PROXY_CAINFO: bundle,
        }
        self.loop = Loop()
        self._lookups = Lookups()
        self._origin = lru_cache(MAX_ORIGINS)(Origin)
        self._spare: list[Transfer] = []

    def post(
        self,
        target: Target,
        headers: Mapping[str, str],
        body: bytes,
        deadline: float,
        read: Callable[[Transfer], None] | None = None,
    ) -> Steps[Outcome]:
        """`read` is shown the whole response, of which the outcome keeps only a part."""
        lines, began = curl_headers(headers), monotonic()
        origin = self._origin(target.host, target.port, target.client_certificate)
        if origin.certificate_ends and origin.certificate_ends <= time():
            return Outcome(Reason.CLIENT_CERTIFICATE, detail="certificate expired", phase=Phase.TLS)
        try:
            if origin.expires <= began:
                yield from self._vet(origin, deadline)
            if self._proxy and self._proxy.expires <= began:
                yield from self._find_proxy(self._proxy, deadline)
        except Failure as failure:
            return Outcome(failure.reason, detail=failure.detail, phase=Phase.DNS)
        resolved = monotonic()
        transfer = self._spare.pop() if self._spare else Transfer(self.loop, self._options)
        handle = transfer.handle
        if transfer.addresses is not origin.addresses:
            origin.apply(transfer)
        handle.setopt(pycurl.URL, target.url)
        handle.setopt(pycurl.HTTPHEADER, lines)
        handle.setopt(pycurl.POSTFIELDS, body)
        if self._proxy:
            outcome = yield from self._tunnel(self._proxy, transfer, target, deadline)
        else:
            outcome = yield from transfer.run(target, deadline)
        if read:
            read(transfer)
        if outcome.reason is not Reason.OK:
            phase = transfer.slowest_phase(resolved - began, monotonic() - resolved)
            outcome = outcome._replace(phase=phase)
            if outcome.status is None:
                origin.expires = 0  # The server may have moved.
            if transfer.may_lack_certificate(outcome):
                asked = yield from transfer.asks_for_certificate(deadline)
                return Outcome(Reason.CLIENT_CERTIFICATE, phase=Phase.TLS) if asked else outcome
        transfer.clear()
        if len(self._spare) < MAX_IDLE:
            self._spare.append(transfer)
        else:
            handle.close()
        return outcome

    def close(self) -> None:
        self.loop.close()
        while self._spare:
            self._spare.pop().handle.close()
        self._origin.cache_clear()

    def _vet(self, origin: Origin, deadline: float) -> Steps[None]:
        found = yield from self._lookups.resolve(origin.host, deadline)
        if not (vetted := permitted(found, self._allowed_networks)):
            raise Failure(Reason.FORBIDDEN_ADDRESS)
        origin.remember(vetted)

    def _find_proxy(self, proxy: Origin, deadline: float) -> Steps[None]:
        try:
            proxy.remember((yield from self._lookups.resolve(proxy.host, deadline)))
        except Failure:
            raise Failure(Reason.OUR_FAULT, "The proxy's name cannot be resolved") from None

    def _tunnel(
        self, proxy: Origin, transfer: Transfer, target: Target, deadline: float
    ) -> Steps[Outcome]:
        handle = transfer.handle
        for address in transfer.addresses:
            transfer.clear()
            turn = milliseconds_until(deadline)
            if address != transfer.addresses[-1]:
                turn = ceil(min(ADDRESS_SECONDS * 1000, turn / 2))
            # The proxy gets the vetted address: given the name, it could resolve it to another.
            handle.setopt(pycurl.CONNECT_TO, [f"::{_bracketed(address)}:"])
            handle.setopt(pycurl.RESOLVE, [proxy.dns_entry()])
            handle.setopt(pycurl.CONNECTTIMEOUT_MS, turn)
            outcome = yield from transfer.run(target, deadline)
            if transfer.connected or outcome.reason is Reason.OUR_FAULT:
                break
        # Inside a tunnel, a proxy that dies or freezes looks just like an endpoint that does.
        silent = outcome.reason in (Reason.RESET, Reason.TIMEOUT)
        if silent and not (yield from self._answers(proxy)):
            outcome = Outcome(Reason.OUR_FAULT, detail="The proxy stopped answering")
        if outcome.reason is Reason.OUR_FAULT:
            proxy.expires = 0
        return outcome

    def _answers(self, proxy: Origin) -> Steps[bool]:
        """Any answer will do, a refusal too."""
        options = {
            **self._options,
            pycurl.PROXY: "",
            pycurl.PROTOCOLS: pycurl.PROTO_HTTP | pycurl.PROTO_HTTPS,
            pycurl.URL: self._options[pycurl.PROXY],
            pycurl.CUSTOMREQUEST: "OPTIONS",
            pycurl.REQUEST_TARGET: "*",
            pycurl.FORBID_REUSE: True,
            pycurl.TIMEOUT_MS: ceil(PROBE_SECONDS * 1000),
        }
        probe = Transfer(self.loop, options)
        proxy.apply(probe)
        yield probe.handle
        probe.handle.close()
        return bool(probe.head)


def _parse_proxy(url: str) -> tuple[str, Origin]:
    try:
        proxy = urlsplit(url.strip())
        if proxy.scheme in ("http", "https") and proxy.hostname and proxy.port != 0:
            # libcurl's default port for a proxy is 1080.
            port = proxy.port or (443 if proxy.scheme == "https" else 80)
            netloc = proxy.netloc if proxy.port else f"{proxy.netloc}:{port}"
            return f"{proxy.scheme}://{netloc}", Origin(proxy.hostname, port)
    except ValueError:
        pass  # Its message may quote the password.
    raise ValueError("The proxy must be given as http[s]://[user:password@]host[:port].")


def _bracketed(address: str) -> str:
    return f"[{address}]" if ":" in address else address
