"""TLS settings, with session resumption and client certificates."""

import ssl
import sys
from itertools import count
from os import urandom
from tempfile import NamedTemporaryFile
from time import time
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat
from requests.utils import DEFAULT_CA_BUNDLE_PATH

from django_webhooks.transport.outcome import Failure, Reason

# For each cache of sessions, addresses or tokens.
MAX_HOSTS = 4096
# Each client certificate needs its own copy of the authorities: 20 ms and 0.7 MB with certifi's.
MAX_CONTEXTS = 256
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


def context_with(pem: str, ca_bundle: str | None) -> Context:
    """A context of its own keeps a certificate's sessions from every other tenant."""
    context, password = new_context(ca_bundle), urandom(32).hex().encode()
    certificate = pem.encode()
    # It was checked when it was saved. Checking an RSA key holds the interpreter lock for 50 ms.
    key = serialization.load_pem_private_key(certificate, None, unsafe_skip_rsa_key_validation=True)
    locked = serialization.BestAvailableEncryption(password)
    # OpenSSL takes only a file, so the key goes there under a password that is never stored.
    with NamedTemporaryFile(buffering=0) as file:
        for each in x509.load_pem_x509_certificates(certificate):
            file.write(each.public_bytes(Encoding.PEM))
        file.write(key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, locked))
        try:
            context.load_cert_chain(file.name, password=password)
        except ssl.SSLError as error:
            raise Failure(Reason.CLIENT_CERTIFICATE, error.reason or "") from None
    return context
