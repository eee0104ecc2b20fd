"""One POST, from a kept-alive or new connection to its outcome."""

import errno
import logging
import os
import ssl
from collections.abc import Mapping, Sequence
from time import monotonic

from django_webhooks.transport.adapter import Adapter
from django_webhooks.transport.addresses import Network
from django_webhooks.transport.connection import HANG_UPS, Connection, Unanswered
from django_webhooks.transport.idle import IdleConnections, Peer
from django_webhooks.transport.outcome import MAX_DETAIL_BYTES, Failure, Outcome, Reason, storable
from django_webhooks.transport.target import Target

logger = logging.getLogger("django_webhooks")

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


class Client:
    """Sends for any number of threads. Create it in the process that uses it, after any fork."""

    def __init__(
        self,
        *,
        allowed_networks: Sequence[Network] = (),
        ca_bundle: str | None = None,
        proxy: str | None = None,
    ) -> None:
        self._adapter = Adapter(allowed_networks, ca_bundle, proxy)
        self._idle = IdleConnections()

    def post(
        self, target: Target, headers: Mapping[str, str], body: bytes, timeout: float
    ) -> Outcome:
        """Never raises. `timeout` covers everything from the name lookup to the response."""
        try:
            return self._send(target, target.head(headers, len(body)), body, monotonic() + timeout)
        except Failure as failure:
            return Outcome(failure.reason, detail=failure.detail)
        except OSError as error:
            outcome = _explain(error)
            if outcome.reason in (Reason.RESET, Reason.TIMEOUT) and self._adapter.proxy_is_down():
                return Outcome(Reason.OUR_FAULT, detail="The proxy stopped answering")
            return outcome
        except Exception as error:
            logger.exception("Could not send to %r", target)
            return Outcome(Reason.OUR_FAULT, detail=type(error).__name__)

    def close(self) -> None:
        self._idle.close()
        self._adapter.close()

    def _send(self, target: Target, head: bytes, body: bytes, deadline: float) -> Outcome:
        peer = (target.host, target.port)
        if kept := self._idle.take(peer):
            try:
                return self._exchange(peer, kept, head, body, deadline)
            except Unanswered:
                pass  # A server may close an idle connection just as a request sets out.
        return self._exchange(peer, self._adapter.connect(target, deadline), head, body, deadline)

    def _exchange(
        self, peer: Peer, connection: Connection, head: bytes, body: bytes, deadline: float
    ) -> Outcome:
        try:
            return connection.exchange(head, body, deadline)
        finally:
            if connection.reusable:
                self._idle.put(peer, connection)
            else:
                connection.close()


def _explain(error: OSError) -> Outcome:
    if isinstance(error, TimeoutError):
        return Outcome(Reason.TIMEOUT)
    if isinstance(error, ConnectionRefusedError):
        return Outcome(Reason.REFUSED)
    if isinstance(error, HANG_UPS):
        return Outcome(Reason.RESET)
    if isinstance(error, ssl.SSLCertVerificationError):
        detail = storable(error.verify_message.encode(), MAX_DETAIL_BYTES)
        return Outcome(Reason.CERTIFICATE, detail=detail)
    if isinstance(error, ssl.SSLError):
        return Outcome(Reason.TLS, detail=getattr(error, "reason", None) or "")
    # The system's words for the number: the error's own text may name an address.
    detail = os.strerror(error.errno) if error.errno else ""
    reason = Reason.OUR_FAULT if error.errno in _EXHAUSTED else Reason.UNREACHABLE
    return Outcome(reason, detail=detail)
