"""Receivers' checks, written from the contracts. They import nothing from the package."""

import base64
import hashlib
import re
import time

FIVE_MINUTES = 300


def verify_typedit(secret, headers, body, *, brand="Typedit", now=None):
    header = _header(headers, f"X-{brand}-Signature")
    match = re.fullmatch(r"t=([0-9]+),v1=([0-9a-f]{64})", header)
    if not match or not _recent(match[1], now):
        return False
    return _hmac_sha256(secret.encode(), match[1].encode() + b"." + body).hex() == match[2]


def verify_meupedido(secret, headers, body, *, brand="MeuPedido", now=None):
    timestamp = _header(headers, f"X-{brand}-Timestamp")
    if not _recent(timestamp, now):
        return False
    digest = _hmac_sha256(secret.encode(), timestamp.encode() + b"." + body)
    return digest.hex() == _header(headers, f"X-{brand}-Signature")


def verify_standard(secret, headers, body, *, now=None):
    timestamp = _header(headers, "webhook-timestamp")
    if not secret.startswith("whsec_") or not _recent(timestamp, now):
        return False
    content = b".".join([_header(headers, "webhook-id").encode(), timestamp.encode(), body])
    digest = _hmac_sha256(base64.b64decode(secret[6:]), content)
    offered = _header(headers, "webhook-signature").split(" ")
    return "v1," + base64.b64encode(digest).decode() in offered


def _header(headers, name):
    return {key.lower(): value for key, value in headers.items()}.get(name.lower(), "")


def _recent(timestamp, now):
    now = time.time() if now is None else now
    return bool(re.fullmatch("[0-9]+", timestamp)) and abs(now - int(timestamp)) <= FIVE_MINUTES


def _hmac_sha256(key, content):
    """RFC 2104 spelled out, so that not even the hmac module is shared with the signer."""
    block = (hashlib.sha256(key).digest() if len(key) > 64 else key).ljust(64, b"\0")
    inner = hashlib.sha256(bytes(byte ^ 0x36 for byte in block) + content).digest()
    return hashlib.sha256(bytes(byte ^ 0x5C for byte in block) + inner).digest()
