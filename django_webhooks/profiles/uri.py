"""A URL as people write it, turned into a URI that RFC 3986 accepts."""

import re
from urllib.parse import quote, urlsplit, urlunsplit

import idna

_SAFE = r"A-Za-z0-9._~!$&'()*+,;=:/?\-"
_PLAIN = re.compile(rf"https?://[A-Za-z0-9.-]+(?:[/?][{_SAFE}]*)?")
_HOST = re.compile(r"[A-Za-z0-9._-]+|\[[0-9a-f:.]+\]")
_UNSAFE = re.compile(rf"[^{_SAFE}%@]|%(?![0-9A-Fa-f]{{2}})")


def to_uri(url: str) -> str:
    """Escapes what needs it, and nothing twice. Raises ValueError for a bad host or port."""
    if _PLAIN.fullmatch(url):
        return url
    parts = urlsplit(url)
    host = parts.hostname or ""
    if not host.isascii():
        host = idna.encode(host, uts46=True).decode()
    elif ":" in host:
        host = f"[{host}]"
    if not _HOST.fullmatch(host):
        raise ValueError("The host is not a name or an address.")
    user, at, _ = parts.netloc.rpartition("@")
    port = "" if parts.port is None else f":{parts.port}"
    authority = _escape(user).replace("@", "%40") + at + host + port
    return urlunsplit((parts.scheme, authority, *map(_escape, parts[2:])))


def _escape(text: str) -> str:
    return _UNSAFE.sub(lambda unsafe: quote(unsafe[0]), text)
