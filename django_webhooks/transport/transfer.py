"""One HTTP exchange on a libcurl handle, and what its end means."""

import errno
import os
import re
import socket
from collections.abc import Mapping
from math import ceil
from time import monotonic
from typing import Any

import pycurl

from django_webhooks.transport.loop import Loop, Steps
from django_webhooks.transport.outcome import (
    MAX_DETAIL_BYTES,
    MAX_EXCERPT_BYTES,
    Outcome,
    Phase,
    Reason,
    storable,
)
from django_webhooks.transport.target import Target
from django_webhooks.transport.urls import mask_url

MAX_HEAD_BYTES = 64 * 1024
# The status decides the outcome. The body is read only for an excerpt and to keep the connection.
MAX_BODY_BYTES = 128 * 1024
BODY_SECONDS = 0.5

OPTIONS: dict[int, Any] = {
    pycurl.PROTOCOLS: pycurl.PROTO_HTTPS,
    pycurl.HTTP_VERSION: pycurl.CURL_HTTP_VERSION_1_1,
    pycurl.SSLVERSION: pycurl.SSLVERSION_TLSv1_2,
    # OpenSSL 3.5 would also make a post-quantum key for every new connection.
    pycurl.SSL_EC_CURVES: "X25519:P-256:P-384:P-521",
    pycurl.PATH_AS_IS: True,
    pycurl.NOSIGNAL: True,
    # Empty values turn off the environment's proxy variables.
    pycurl.PROXY: "",
    pycurl.NOPROXY: "",
    # A NAT or a load balancer may silently forget a connection after a minute.
    pycurl.MAXAGE_CONN: 45,
}

_REASONS = {
    pycurl.E_OPERATION_TIMEDOUT: Reason.TIMEOUT,
    pycurl.E_PEER_FAILED_VERIFICATION: Reason.CERTIFICATE,
    pycurl.E_SSL_CERTPROBLEM: Reason.CLIENT_CERTIFICATE,
    pycurl.E_SSL_CONNECT_ERROR: Reason.TLS,
    pycurl.E_GOT_NOTHING: Reason.RESET,
    pycurl.E_SEND_ERROR: Reason.RESET,
    pycurl.E_RECV_ERROR: Reason.RESET,
    pycurl.E_OK: Reason.RESET,  # The connection closed in the middle of the headers.
    pycurl.E_SSL_CACERT_BADFILE: Reason.OUR_FAULT,
    pycurl.E_OUT_OF_MEMORY: Reason.OUR_FAULT,
}
_TUNNEL_REASONS = {
    403: Reason.FORBIDDEN_ADDRESS,
    500: Reason.UNREACHABLE,
    502: Reason.UNREACHABLE,
    503: Reason.UNREACHABLE,
    504: Reason.TIMEOUT,
}
# This machine has no file descriptor, port or memory to spare.
_EXHAUSTED = {
    errno.EADDRINUSE,
    errno.EADDRNOTAVAIL,
    errno.EAGAIN,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOBUFS,
    errno.ENOMEM,
}
_CERTIFICATE_ALERT = re.compile(r"alert ([a-z ]*certificate[a-z ]*|unknown ca|access denied)")
_HANG_UP = re.compile(r"unexpected eof|reset by peer|Broken pipe|SSL_ERROR_SYSCALL")


class Transfer:
    """A libcurl handle and the response that it collects. It is reused, one request at a time."""

    def __init__(self, loop: Loop, options: Mapping[int, Any]) -> None:
        self._loop = loop
        self.handle = handle = pycurl.Curl()
        for option, value in options.items():
            handle.setopt(option, value)
        # libcurl would trust the system's directory of authorities as well as the bundle.
        handle.unsetopt(pycurl.CAPATH)
        handle.unsetopt(pycurl.PROXY_CAPATH)
        handle.setopt(pycurl.HEADERFUNCTION, self._on_header)
        handle.setopt(pycurl.WRITEFUNCTION, self._on_body)
        handle.setopt(pycurl.SOCKOPTFUNCTION, self._on_new_socket)
        handle.setopt(pycurl.PREREQFUNCTION, self._on_connected)
        self._proxied = bool(options[pycurl.PROXY])
        if not self._proxied:
            handle.setopt(pycurl.OPENSOCKETFUNCTION, self._open_socket)
        self.addresses: list[str] = []
        self.clear()

    def clear(self) -> None:
        self.head = self.body = b""
        self.answered = False  # The headers of the final response are all in.
        self.connected = not self._proxied
        self._sent = False
        self._status_at = 0
        self._socket_errno = 0

    def run(self, target: Target, deadline: float) -> Steps[Outcome]:
        handle = self.handle
        handle.setopt(pycurl.TIMEOUT_MS, milliseconds_until(deadline))
        code = yield handle
        # A kept connection was closed under the request. libcurl would try five more of them, and
        # so repeat a request that crashes the server. It gets one new connection instead.
        if code == pycurl.E_ABORTED_BY_CALLBACK:
            handle.setopt(pycurl.TIMEOUT_MS, milliseconds_until(deadline))
            handle.setopt(pycurl.FRESH_CONNECT, True)
            code = yield handle
            handle.setopt(pycurl.FRESH_CONNECT, False)
        return self._outcome(code, target)

    def headers(self) -> dict[str, str]:
        """Of the last response, by lower-case name."""
        lines = self.head[self._status_at :].decode(errors="replace").split("\n")[1:]
        fields = (line.partition(":") for line in lines)
        return {name.lower(): value.strip() for name, colon, value in fields if colon}

    def _outcome(self, code: int, target: Target) -> Outcome:
        status = self.handle.getinfo(pycurl.RESPONSE_CODE)
        # A status line is an answer even when a header after it is malformed. libcurl reports
        # that under FTP's name.
        if status < 200 or not (self.answered or code == pycurl.E_FTP_WEIRD_SERVER_REPLY):
            reason, detail = self._explain(code)
            return Outcome(reason, detail=storable(detail.encode(), MAX_DETAIL_BYTES))
        # Hidden before it is cut, or the first half of a credential could remain.
        excerpt = storable(target.hide(self.body), MAX_EXCERPT_BYTES) if self.body else ""
        if status < 300:
            return Outcome(Reason.OK, status, excerpt)
        headers = self.headers()
        location = mask_url(headers.get("location", "")) if status < 400 else ""
        detail = storable(target.hide(location.encode()), MAX_DETAIL_BYTES)
        retry_after = storable(headers.get("retry-after", "").encode(), MAX_DETAIL_BYTES)
        return Outcome(Reason.for_status(status), status, excerpt, detail, retry_after)

    def slowest_phase(self, dns: float, elapsed: float) -> Phase:
        """Given the seconds that the lookup took, and that this transfer took."""
        tcp, tls = map(self.handle.getinfo, (pycurl.CONNECT_TIME, pycurl.APPCONNECT_TIME))
        # libcurl gives 0 for a step that was never finished, or that a kept connection skipped.
        if not self.handle.getinfo(pycurl.REQUEST_SIZE):
            tcp, tls = tcp or elapsed, elapsed
        if not self.connected and self.handle.getinfo(pycurl.HTTP_CONNECTCODE) != 200:
            tcp = tls = elapsed
        seconds = dns, tcp, tls - tcp, elapsed - tls
        return list(Phase)[seconds.index(max(seconds))]

    def may_lack_certificate(self, outcome: Outcome) -> bool:
        """TLS 1.2 has no alert for this, and a reset during the upload hides that of TLS 1.3."""
        if outcome.reason is Reason.RESET:
            new = self.handle.getinfo(pycurl.NUM_CONNECTS)
            return bool(new) and self.handle.errstr_raw().startswith(b"Send failure")
        return outcome.reason is Reason.TLS and "handshake failure" in outcome.detail

    def asks_for_certificate(self, deadline: float) -> Steps[bool]:
        """Traces one more handshake, and sends no request. Closes the handle."""
        trace: list[bytes] = []
        self.handle.setopt(pycurl.DEBUGFUNCTION, lambda kind, text: trace.append(text))
        self.handle.setopt(pycurl.TIMEOUT_MS, milliseconds_until(deadline))
        self.handle.setopt(pycurl.VERBOSE, True)
        self.handle.setopt(pycurl.CONNECT_ONLY, True)
        yield self.handle
        self.handle.close()
        return any(b"Request CERT" in text for text in trace)

    def _explain(self, code: int) -> tuple[Reason, str]:
        if not self.connected and (status := self.handle.getinfo(pycurl.HTTP_CONNECTCODE)) != 200:
            return self._explain_proxy(code, status)
        if code == pycurl.E_COULDNT_CONNECT:
            return self._explain_errno(self._socket_errno or self.handle.getinfo(pycurl.OS_ERRNO))
        message = self.handle.errstr_raw().decode(errors="replace")
        reason = _REASONS.get(code, Reason.BAD_RESPONSE)
        if alert := _CERTIFICATE_ALERT.search(message):
            return Reason.CLIENT_CERTIFICATE, alert[1]
        if reason is Reason.TLS and _HANG_UP.search(message):
            return Reason.RESET, ""
        if reason in (Reason.TLS, Reason.CERTIFICATE, Reason.CLIENT_CERTIFICATE):
            return reason, message.rpartition(":")[2].strip()
        return reason, ""

    def _explain_proxy(self, code: int, status: int) -> tuple[Reason, str]:
        if status:
            reason = _TUNNEL_REASONS.get(status, Reason.OUR_FAULT)
            if status == 407 and "x-smokescreen-error" in self.headers():
                reason = Reason.FORBIDDEN_ADDRESS
            return reason, f"The proxy answered {status}"
        if code == pycurl.E_OPERATION_TIMEDOUT:
            return Reason.TIMEOUT, ""
        return Reason.OUR_FAULT, f"The proxy cannot be used: {pycurl.easy_strerror(code)}"

    def _explain_errno(self, number: int) -> tuple[Reason, str]:
        if number == errno.ECONNREFUSED:
            return Reason.REFUSED, ""
        # On IPv4 this error means no free port. On IPv6 it means a machine without IPv6.
        no_ipv6 = number == errno.EADDRNOTAVAIL and ":" in self.addresses[-1]
        ours = number in _EXHAUSTED and not no_ipv6
        return Reason.OUR_FAULT if ours else Reason.UNREACHABLE, os.strerror(number)

    def _open_socket(self, purpose: int, address: Any) -> socket.socket | int:
        # libcurl is given the vetted addresses. This holds even if it reads a URL another way.
        if address.addr[0] not in self.addresses:
            self._socket_errno = errno.EACCES
            return pycurl.SOCKET_BAD
        try:
            # pycurl takes a duplicate, and this one is closed when it is dropped.
            return socket.socket(address.family, address.socktype, address.protocol)
        except OSError as error:
            self._socket_errno = error.errno or 0
            return pycurl.SOCKET_BAD

    def _on_new_socket(self, descriptor: int, purpose: int) -> int:
        # libcurl starts again by itself when a kept connection turns out to be closed.
        self.clear()
        self._loop.on_new_socket(descriptor)
        return pycurl.SOCKOPT_OK

    def _on_connected(self, *addresses: object) -> int:
        if self._sent:
            return pycurl.PREREQFUNC_ABORT
        self.head = b""  # The proxy's answer.
        self.connected = self._sent = True
        return pycurl.PREREQFUNC_OK

    def _on_header(self, line: bytes) -> int | None:
        self.head += line
        if len(line) < 3 and self.connected and not self.answered and line.isspace():
            status = self.head[self._status_at :].split(None, 1)[1][:3]
            if status == b"101":
                return 0
            if status < b"200":
                self._status_at = len(self.head)  # An interim response, such as 103.
            else:
                self.answered = True
                self._loop.cut_off(self.handle, BODY_SECONDS)
        return 0 if len(self.head) > MAX_HEAD_BYTES else None

    def _on_body(self, data: bytes) -> int | None:
        self.body += data
        return 0 if len(self.body) > MAX_BODY_BYTES else None


def milliseconds_until(deadline: float) -> int:
    return max(1, ceil((deadline - monotonic()) * 1000))  # To libcurl, 0 means no limit.
