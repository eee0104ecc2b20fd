"""One request, what came back, and what that means."""

import errno
import os
import ssl
from collections.abc import Callable
from time import monotonic

from django_webhooks.transport.outcome import (
    MAX_DETAIL_BYTES,
    MAX_EXCERPT_BYTES,
    Failure,
    Outcome,
    Phase,
    Reason,
    storable,
)
from django_webhooks.transport.target import Target
from django_webhooks.transport.urls import mask_url

Done = Callable[[Outcome], object]


class Exchange:
    # A request to the proxy itself has neither.
    target: Target
    done: Done

    def __init__(self, request: bytes, deadline: float) -> None:
        self.request, self.deadline = request, deadline
        # Set once the headers of the final response are all in.
        self.status: int | None = None
        self.received, self.body = 0, b""
        self.fields: list[tuple[bytes, bytes]] = []
        # Each phase that a new connection went through, and when it began.
        self.phases: tuple[tuple[Phase, float], ...] = ()

    def enter(self, phase: Phase) -> None:
        self.phases += ((phase, monotonic()),)

    def headers(self) -> dict[str, str]:
        """Of the response, by lower-case name."""
        return {
            name.decode(errors="replace").lower(): value.decode(errors="replace").strip()
            for name, value in self.fields
        }

    def outcome(self) -> Outcome:
        """Of a request that was answered."""
        assert self.status
        status, target = self.status, self.target
        # Most receivers give the same short answer each time.
        if (last := target.last_success) and last[0] == self.body and last[1].status == status:
            return last[1]
        # Hidden before it is cut, or the first half of a credential could remain.
        excerpt = storable(target.hide(self.body), MAX_EXCERPT_BYTES) if self.body else ""
        if status < 300:
            target.last_success = self.body[:MAX_EXCERPT_BYTES], Outcome(Reason.OK, status, excerpt)
            return target.last_success[1]
        headers = self.headers()
        location = mask_url(headers.get("location", "")) if status < 400 else ""
        detail = storable(target.hide(location.encode()), MAX_DETAIL_BYTES)
        retry_after = storable(headers.get("retry-after", "").encode(), MAX_DETAIL_BYTES)
        reason = Reason.for_status(status)
        return Outcome(reason, status, excerpt, detail, retry_after, self._slowest_phase())

    def failure(self, error: OSError | Failure) -> Outcome:
        reason, detail = _explain(error)
        detail = storable(detail.encode(), MAX_DETAIL_BYTES)
        return Outcome(reason, detail=detail, phase=self._slowest_phase())

    def _slowest_phase(self) -> Phase:
        ends = [*(began for _, began in self.phases[1:]), monotonic()]
        spent = {end - began: phase for (phase, began), end in zip(self.phases, ends, strict=False)}
        return spent[max(spent)] if spent else Phase.WAITING


def _explain(error: OSError | Failure) -> tuple[Reason, str]:
    match error:
        case Failure():
            return error.reason, error.detail
        case TimeoutError():
            return Reason.TIMEOUT, ""
        case ConnectionRefusedError():
            return Reason.REFUSED, ""
        case ConnectionError() | ssl.SSLEOFError() | ssl.SSLZeroReturnError():
            return Reason.RESET, ""
        case ssl.SSLCertVerificationError():
            return Reason.CERTIFICATE, error.verify_message
        case ssl.SSLError():
            words = (error.reason or "").lower().replace("_", " ")
            alert = words.partition("alert ")[2]
            if "certificate" in alert or alert in ("unknown ca", "access denied"):
                return Reason.CLIENT_CERTIFICATE, alert
            return Reason.TLS, words
    # This machine has no file descriptor, port or memory to spare.
    is_ours = error.errno in (
        *(errno.EMFILE, errno.ENFILE, errno.EADDRINUSE, errno.EADDRNOTAVAIL),
        *(errno.EAGAIN, errno.ENOBUFS, errno.ENOMEM),
    )
    return Reason.OUR_FAULT if is_ours else Reason.UNREACHABLE, os.strerror(error.errno or 0)
