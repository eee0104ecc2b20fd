"""TLS settings, and the sessions that spare a later connection most of its handshake."""

import ssl
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from time import time
from typing import Any, NamedTuple

from requests.utils import DEFAULT_CA_BUNDLE_PATH

# For each cache of sessions, addresses or tokens.
MAX_HOSTS = 4096
# A resumed handshake checks no certificate, so the whole chain is checked anew this often.
SESSION_SECONDS = 3600
RECORD_BYTES = 16 * 1024
# These versions never free 6.5 KB each time a connection is asked for its session.
SESSIONS_LEAK = sys.version_info < (3, 12, 7)
_leaked = count()

# The session for the handshake that the current task makes with a context.
_offers: ContextVar[dict["ResumingContext", ssl.SSLSession | None]] = ContextVar("offers")


class Channel(ssl.SSLObject):
    """The TLS of one connection."""

    incoming: ssl.MemoryBIO

    def do_handshake(self) -> None:
        try:
            super().do_handshake()
        except ssl.SSLError as error:
            # TLS 1.2 has no alert for this: the server agrees on a cipher, and then gives up.
            if (error.reason or "").endswith("ALERT_HANDSHAKE_FAILURE") and self.cipher():
                error.reason = "ALERT_CERTIFICATE_REQUIRED"
            raise

    def certificate_end(self) -> float:
        """The Unix time at which the server's certificate expires."""
        certificate: Any = self.getpeercert()
        return ssl.cert_time_to_seconds(certificate["notAfter"])

    def decrypt(self, received: bytes) -> bytes:
        """For bytes that the transport left unread. Returns as much as is whole."""
        self.incoming.write(received)
        text = b""
        with suppress(ssl.SSLError):
            while record := self.read(RECORD_BYTES):
                text += record
        return text


class ResumingContext(ssl.SSLContext):
    sslobject_class = Channel

    def wrap_bio(self, incoming: ssl.MemoryBIO, *args: Any, **options: Any) -> Channel:
        options["session"] = _offers.get({}).get(self)
        channel: Any = super().wrap_bio(incoming, *args, **options)
        channel.incoming = incoming
        return channel  # type: ignore[no-any-return]


class Saved(NamedTuple):
    """What is kept of a full handshake."""

    session: ssl.SSLSession | None  # None for a server that is not to be offered one.
    certificate_end: float
    expires: float


class Client:
    """A context with its sessions, by origin.

    Each session refers to its context. Kept on the context, neither would be freed in time.
    """

    def __init__(self, context: ResumingContext) -> None:
        self.context = context
        self._saved: dict[str, Saved] = {}

    def resumable(self, origin: str) -> Saved | None:
        saved = self._current(origin)
        return saved if saved and saved.session else None

    @contextmanager
    def offering(self, saved: Saved | None) -> Iterator[None]:
        """Gives a session, for which asyncio has no argument, to a connection made in the block."""
        offers = {self.context: saved.session if saved else None}
        _offers.set(offers)
        try:
            yield
        finally:
            offers.clear()  # The connection's callbacks hold a copy of the variable.

    def remember(self, origin: str, channel: Channel, certificate_end: float) -> None:
        """Call it after an answer: TLS 1.3 sends its ticket after the handshake."""
        if channel.session_reused:
            return
        last = self._current(origin)
        if last and (SESSIONS_LEAK or not last.session):
            return
        if SESSIONS_LEAK and next(_leaked) >= 2 * MAX_HOSTS:
            return
        expires = min(time() + SESSION_SECONDS, certificate_end)
        self._saved.pop(origin, None)
        self._saved[origin] = Saved(channel.session, certificate_end, expires)
        if len(self._saved) > MAX_HOSTS:
            del self._saved[next(iter(self._saved))]

    def stop_resuming(self, origin: str) -> None:
        """Until the session would have expired, since the next one may fare no better."""
        if saved := self._saved.get(origin):
            self._saved[origin] = saved._replace(session=None)

    def _current(self, origin: str) -> Saved | None:
        saved = self._saved.get(origin)
        return saved if saved and saved.expires > time() else None


def new_context(ca_bundle: str | None) -> ResumingContext:
    context = ResumingContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.hostname_checks_common_name = False
    # Apache asks for a client certificate only once it has seen the path.
    context.post_handshake_auth = True
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(ca_bundle or DEFAULT_CA_BUNDLE_PATH)
    return context
