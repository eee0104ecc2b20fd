"""TLS settings, with session resumption."""

import ssl
import sys
from itertools import count
from time import time
from typing import Any

from requests.utils import DEFAULT_CA_BUNDLE_PATH

# For each cache of sessions, addresses or tokens.
MAX_HOSTS = 4096
# These versions never free 6.5 KB each time a connection is asked for its session.
SESSIONS_LEAK = sys.version_info < (3, 12, 7)
_leaked = count()


class _Handshake(ssl.SSLObject):
    def do_handshake(self) -> None:
        try:
            super().do_handshake()
        except ssl.SSLError as error:
            # TLS 1.2 has no alert for this: the server agrees on a cipher, and then gives up.
            if (error.reason or "").endswith("ALERT_HANDSHAKE_FAILURE") and self.cipher():
                error.reason = "ALERT_CERTIFICATE_REQUIRED"
            raise


class Context(ssl.SSLContext):
    """Offers each host its last session, for which asyncio has no argument."""

    sslobject_class = _Handshake
    sessions: dict[str | None, ssl.SSLSession | None]

    def wrap_bio(self, *args: Any, **options: Any) -> ssl.SSLObject:
        session = self.sessions.get(options["server_hostname"])
        return super().wrap_bio(*args, **{**options, "session": session})


def remember_session(tls: Any) -> None:
    """Call it after an answer: TLS 1.3 sends its ticket after the handshake."""
    if tls.session_reused:
        return
    sessions = tls.context.sessions
    if SESSIONS_LEAK:
        last = sessions.get(tls.server_hostname)
        if (last and last.time > time() - 3600) or next(_leaked) >= 2 * MAX_HOSTS:
            return
    sessions[tls.server_hostname] = tls.session
    if len(sessions) > MAX_HOSTS:
        del sessions[next(iter(sessions))]


def new_context(ca_bundle: str | None) -> Context:
    context = Context(ssl.PROTOCOL_TLS_CLIENT)
    context.sessions = {}
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.hostname_checks_common_name = False
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.load_verify_locations(ca_bundle or DEFAULT_CA_BUNDLE_PATH)
    return context
