"""Client certificates. Each has a TLS context of its own, which keeps its sessions apart."""

import ssl
from concurrent.futures import Future
from functools import partial
from hashlib import sha256
from os import urandom
from tempfile import NamedTemporaryFile
from threading import Lock

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.serialization import Encoding, PrivateFormat

from django_webhooks.transport import Reason, tls
from django_webhooks.transport.outcome import Failure
from django_webhooks.transport.resolver import in_thread, until_done

# Each needs its own copy of the authorities: 20 ms and 0.7 MB with certifi's.
MAX_CONTEXTS = 256

# By fingerprint and bundle, with the one used last at the end. A process's senders share it.
_clients: dict[tuple[str, str | None], Future[tls.Client]] = {}
_lock = Lock()


class ClientCertificate:
    def __init__(self, pem: str) -> None:
        """Takes the result of `clean_client_certificate`."""
        self._pem = pem
        self.fingerprint = sha256(pem.encode()).hexdigest()
        self.ends = x509.load_pem_x509_certificate(pem.encode()).not_valid_after_utc.timestamp()

    async def client(self, ca_bundle: str | None, deadline: float) -> tls.Client:
        loading = self._loading(ca_bundle)
        await until_done(loading, deadline)
        try:
            return loading.result(0)
        except OSError:
            raise Failure(Reason.OUR_FAULT, "The client certificate could not be loaded") from None

    def _loading(self, ca_bundle: str | None) -> Future[tls.Client]:
        """All who need the certificate share one load, unless that fails."""
        key = (self.fingerprint, ca_bundle)
        with _lock:
            loading = _clients.pop(key, None)
            if not loading or (loading.done() and loading.exception()):
                loading = in_thread(partial(_load, self._pem, ca_bundle))
            _clients[key] = loading
            while len(_clients) > MAX_CONTEXTS:
                del _clients[next(iter(_clients))]
        return loading


def _load(pem: str, ca_bundle: str | None) -> tls.Client:
    context = tls.new_context(ca_bundle)
    password = urandom(32).hex().encode()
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
    return tls.Client(context)
