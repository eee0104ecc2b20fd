"""One request, what came back, and what that means."""

import os
import ssl
from collections.abc import Callable
from errno import EADDRINUSE, EADDRNOTAVAIL, EAGAIN, EMFILE, ENFILE, ENOBUFS, ENOMEM
from time import monotonic

from django_webhooks.transport.outcome import Failure, Outcome, Phase, Reason
from django_webhooks.transport.target import Target
from django_webhooks.transport.urls import mask_url

MAX_EXCERPT_BYTES = 1024
MAX_DETAIL_BYTES = 255
# This machine has no file descriptor, port or memory to spare.
_EXHAUSTED = {EMFILE, ENFILE, EADDRINUSE, EADDRNOTAVAIL, EAGAIN, ENOBUFS, ENOMEM}

Done = Callable[[Outcome], object]


class Exchange:
    def __init__(self, target: Target, request: bytes, deadline: float, done: Done) -> None:
        self.target = target
        self.request = request
        self.began = monotonic()
        self.deadline = deadline
        self.done = done
        self.forget_response()
        # When each phase began. A request on a kept connection has none.
        self.phases: dict[Phase, float] = {}

    def forget_response(self) -> None:
        self.status = 0  # Set once the headers of the final response are all in.
        self.received = 0
        self.body = b""
        self.headers: dict[bytes, bytes] = {}  # By lower-case name.

    def outcome(self) -> Outcome:
        """Of a request that was answered."""
        status = self.status
        target = self.target
        # Hidden before it is cut, or the first half of a credential could remain.
        excerpt = storable(target.hide(self.body), MAX_EXCERPT_BYTES) if self.body else ""
        if status < 300:
            return Outcome(Reason.OK, status, excerpt)
        location = self.headers.get(b"location", b"") if status < 400 else b""
        detail = storable(target.hide(mask_url(location.decode(errors="replace")).encode()))
        retry_after = storable(self.headers.get(b"retry-after", b""))
        phase = self.slowest_phase()
        return Outcome(Reason.for_status(status), status, excerpt, detail, retry_after, phase)

    def slowest_phase(self) -> Phase:
        ends = dict(zip(self.phases, [*self.phases.values(), monotonic()][1:], strict=True))
        return max(ends, key=lambda phase: ends[phase] - self.phases[phase], default=Phase.WAITING)


def explain(error: BaseException) -> tuple[Reason, str]:
    match error:
        case Failure():
            return error.reason, error.detail
        case TimeoutError():
            return Reason.TIMEOUT, ""
        case ConnectionRefusedError():
            return Reason.REFUSED, ""
        case ConnectionError() | EOFError() | ssl.SSLEOFError() | ssl.SSLZeroReturnError():
            return Reason.RESET, ""
        case ssl.SSLCertVerificationError():
            return Reason.CERTIFICATE, error.verify_message
        case ssl.SSLError():
            words = (error.reason or "").lower().replace("_", " ")
            alert = words.partition("alert ")[2]
            if "certificate" in alert or alert in ("unknown ca", "access denied"):
                return Reason.CLIENT_CERTIFICATE, alert
            return Reason.TLS, words
        case OSError(errno=number):
            is_ours = number in _EXHAUSTED
            return Reason.OUR_FAULT if is_ours else Reason.UNREACHABLE, os.strerror(number or 0)
    return Reason.BAD_RESPONSE, ""


def storable(data: bytes, limit: int = MAX_DETAIL_BYTES) -> str:
    """Text that any database takes, of at most `limit` bytes in UTF-8."""
    text = data[:limit].decode(errors="replace").replace("\0", "\ufffd")
    return text.encode()[:limit].decode(errors="ignore")
