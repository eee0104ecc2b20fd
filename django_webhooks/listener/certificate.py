"""A certificate for loopback, from an authority whose key is thrown away after signing it."""

import os
import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import NamedTuple

import trustme
from cryptography import x509
from cryptography.exceptions import InvalidSignature

LIFETIME = timedelta(days=90)
MARGIN = timedelta(days=1)


class Certificate(NamedTuple):
    ca_path: Path  # what a sender must trust
    server_path: Path  # the listener's certificate and private key


def ensure_certificate(directory: str | os.PathLike[str]) -> Certificate:
    """Return the certificate kept in `directory`, issuing one if it is missing or near its end.

    A running sender has loaded the authority already, so a restarted listener must keep it.
    """
    folder = Path(directory).resolve()
    certificate = Certificate(folder / "listener-ca.pem", folder / "listener-key.pem")
    if not _is_usable(certificate):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        ca_pem, server_pem = _issue()
        _write_privately(certificate.server_path, server_pem)
        _write_privately(certificate.ca_path, ca_pem)
        certificate.ca_path.chmod(0o644)
    return certificate


def _is_usable(certificate: Certificate) -> bool:
    try:
        authority = x509.load_pem_x509_certificate(certificate.ca_path.read_bytes())
        server = x509.load_pem_x509_certificate(certificate.server_path.read_bytes())
        server.verify_directly_issued_by(authority)
    except (FileNotFoundError, InvalidSignature, ValueError):
        return False
    # A copy or a checkout may have loosened the mode.
    certificate.server_path.chmod(0o600)
    return server.not_valid_before_utc < datetime.now(UTC) < server.not_valid_after_utc - MARGIN


def _issue() -> tuple[bytes, bytes]:
    authority, now = trustme.CA(organization_name="django-webhooks listener"), datetime.now(UTC)
    server = authority.issue_cert(
        "localhost", "127.0.0.1", not_before=now - MARGIN, not_after=now + LIFETIME
    )
    return authority.cert_pem.bytes(), server.private_key_and_cert_chain_pem.bytes()


def _write_privately(path: Path, content: bytes) -> None:
    # A temporary file is created readable by its owner alone, whatever the umask.
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    os.replace(file.name, path)
