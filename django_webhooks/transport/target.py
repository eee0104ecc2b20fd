"""Where a subscription's requests go, and the part of them that never changes."""

import re
from base64 import b64encode
from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Protocol
from urllib.parse import unquote, unquote_to_bytes

from django_webhooks.transport.headers import head_template, require_sendable
from django_webhooks.transport.tls import Client
from django_webhooks.transport.urls import MASK

# The form that `clean_url` returns. Several times cheaper than parsing a URL in general.
_CLEAN_URL = re.compile(
    r"https://(?:(?P<userinfo>[^/?@]*)@)?"
    r"(?P<authority>(?P<host>[a-z0-9._-]+|\[[0-9a-f:]+\])(?::(?P<port>[0-9]+))?)"
    r"(?P<path>/[!-~]*)?"
)
# What looks like a token: a long word, or a shorter one with a digit.
_TOKEN = re.compile(r"[\w.~%+-]{12,}|[\w.~%+-]*\d[\w.~%+-]*")


class Identity(Protocol):
    fingerprint: str
    ends: float

    async def client(self, ca_bundle: str | None, deadline: float) -> Client: ...


class Target:
    """Takes the results of `clean_url` and `clean_headers`. `auth` stands in for `Sender.send`."""

    def __init__(
        self,
        url: str,
        extra_headers: Mapping[str, str] | None = None,
        client_certificate: Identity | None = None,
        auth: Callable[..., None] | None = None,
        tenant: int | None = None,
    ) -> None:
        if not (match := _CLEAN_URL.fullmatch(url)):
            raise ValueError("The URL is not in the form that clean_url returns.")
        userinfo, self.authority, host, port, path = match.groups()
        self.host = host.strip("[]")
        self.port = int(port or 443)
        self._path = path or "/"
        self.url = f"https://{self.authority}{self._path}"
        self._names: tuple[str, ...] = ()
        self.auth = auth
        self.client_certificate = client_certificate
        self.token = b""  # The access token in use, so that `hide` knows it.
        self.tenant = tenant
        # Requests share a connection or a TLS session only if all of this is the same. A server
        # may quote one request in its answer to the next, so the tenant is part of it.
        fingerprint = client_certificate.fingerprint if client_certificate else ""
        self.origin = f"{tenant} {self.authority} {fingerprint}"
        login = [("Authorization", basic_authorization(userinfo))] if userinfo else []
        self._extra = [*login, *(extra_headers or {}).items()]

    def at(self, url: str) -> "Target":
        """Another URL, called for the same tenant and with the same client certificate."""
        return Target(url, client_certificate=self.client_certificate, tenant=self.tenant)

    def headers(self, own: Mapping[str, str], user_agent: str) -> dict[str, str]:
        """All but Host and Content-Length. Of two with one name in any case, the later stands."""
        headers = {"User-Agent": user_agent, "Accept": "*/*", "Accept-Encoding": "identity"}
        pairs = [*headers.items(), *self._extra, *own.items()]
        return dict({name.lower(): (name, value) for name, value in pairs}.values())

    def request(self, own: Mapping[str, str], body: bytes, user_agent: str) -> bytes:
        """Raises for a header that would break the request."""
        if (names := (*own, "Content-Length")) != self._names:
            fixed = {"Host": self.authority, **self.headers({}, user_agent)}
            self._head = head_template(f"POST {self._path}", fixed, names)
            self._names = names
        require_sendable(own.values())
        return (self._head % (*own.values(), len(body))).encode("ascii") + body

    def hide(self, text: bytes) -> bytes:
        """Masks the path, query and header values, which error pages and redirects repeat."""
        for credential in filter(None, [self.token, *self._credentials]):
            text = text.replace(credential, MASK.encode())
        return text

    @cached_property
    def _credentials(self) -> list[bytes]:
        texts = [self._path, *self._path.split("?", 1), *(value for _, value in self._extra)]
        # Found also where the slashes are escaped, or "Bearer" is left out.
        words = {word for text in texts for word in _TOKEN.findall(text)}
        found = {form for text in {*texts, *words} for form in (text, unquote(text))}
        return sorted((text.encode() for text in found if len(text) > 4), key=len, reverse=True)


def basic_authorization(userinfo: str) -> str:
    user, _, password = userinfo.partition(":")
    return "Basic " + b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
