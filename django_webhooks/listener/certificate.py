"""A certificate for loopback, from an authority that can never sign another."""

import os
import tempfile
from datetime import UTC, datetime, timedelta
from ipaddress import ip_address
from pathlib import Path
from typing import NamedTuple

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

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
    ca_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    ca_name = "django-webhooks listener CA"
    now = datetime.now(UTC)

    # The key identifiers and key usage are what Python 3.13's strict checks ask for.
    def start(
        name: str, public_key: ec.EllipticCurvePublicKey, ca: bool
    ) -> x509.CertificateBuilder:
        return (
            x509.CertificateBuilder()
            .subject_name(_name(name))
            .issuer_name(_name(ca_name))
            .public_key(public_key)
            .serial_number(x509.random_serial_number())
            .not_valid_before(now - MARGIN)
            .not_valid_after(now + LIFETIME)
            .add_extension(x509.BasicConstraints(ca, 0 if ca else None), critical=True)
            .add_extension(_key_usage(ca), critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(ca_key.public_key()),
                critical=False,
            )
        )

    hosts = [x509.DNSName("localhost"), x509.IPAddress(ip_address("127.0.0.1"))]
    authority = start(ca_name, ca_key.public_key(), ca=True).sign(ca_key, hashes.SHA256())
    server = (
        start("localhost", key.public_key(), ca=False)
        .add_extension(x509.SubjectAlternativeName(hosts), critical=False)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .sign(ca_key, hashes.SHA256())
    )
    key_pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
    return authority.public_bytes(Encoding.PEM), server.public_bytes(Encoding.PEM) + key_pem


def _name(common_name: str) -> x509.Name:
    return x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, common_name)])


def _key_usage(ca: bool) -> x509.KeyUsage:
    return x509.KeyUsage(
        digital_signature=not ca,
        key_cert_sign=ca,
        crl_sign=ca,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )


def _write_privately(path: Path, content: bytes) -> None:
    # A temporary file is born readable by its owner alone, whatever the umask.
    with tempfile.NamedTemporaryFile(dir=path.parent, delete=False) as file:
        file.write(content)
    os.replace(file.name, path)
