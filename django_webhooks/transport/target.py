"""Where a subscription's requests go, and the part of them that never changes."""

import re
from base64 import b64encode
from collections.abc import Mapping
from types import MappingProxyType
from urllib.parse import unquote_to_bytes

from django_webhooks.transport.headers import header_lines

USER_AGENT = "django-webhooks"

# The form that `clean_url` returns. Several times cheaper than parsing a URL in general.
_CLEAN_URL = re.compile(
    r"https://(?:(?P<userinfo>[^/?@]*)@)?"
    r"(?P<authority>(?P<host>[a-z0-9._-]+|\[[0-9a-f:]+\])(?::(?P<port>[0-9]+))?)"
    r"(?P<path>/[!-~]*)?"
)


class Target:
    """Takes the results of `clean_url` and `clean_headers`."""

    __slots__ = ("_extra_lines", "_start", "host", "port")

    def __init__(self, url: str, extra_headers: Mapping[str, str] = MappingProxyType({})) -> None:
        match = _CLEAN_URL.fullmatch(url)
        if not match:
            raise ValueError("The URL is not in the form that clean_url returns.")
        userinfo, authority, host, port, path = match.groups()
        self.host: str = host.strip("[]")
        self.port = int(port or 443)
        self._start = (
            f"POST {path or '/'} HTTP/1.1\r\nHost: {authority}\r\nUser-Agent: {USER_AGENT}\r\n"
        )
        if userinfo:
            extra_headers = {"Authorization": basic_authorization(userinfo), **extra_headers}
        # By lower-case name, so an Authorization header replaces the URL's credentials.
        self._extra_lines = {
            name.lower(): header_lines({name: value}) for name, value in extra_headers.items()
        }

    def __repr__(self) -> str:
        return f"<Target {self.host} port {self.port}>"

    def head(self, headers: Mapping[str, str], content_length: int) -> bytes:
        """The request up to its body. An extra header never displaces one of `headers`."""
        lines = header_lines(headers)
        if self._extra_lines:
            taken = {name.lower() for name in headers}
            lines += "".join(line for name, line in self._extra_lines.items() if name not in taken)
        return f"{self._start}{lines}Content-Length: {content_length}\r\n\r\n".encode()


def basic_authorization(userinfo: str) -> str:
    user, _, password = userinfo.partition(":")
    return "Basic " + b64encode(unquote_to_bytes(f"{user}:{password}")).decode()
