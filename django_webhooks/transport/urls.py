"""From a URL as people paste it to the one form that is stored."""

import re
from collections.abc import Sequence
from ipaddress import IPv4Address, IPv6Address
from urllib.parse import quote, urlsplit

import idna
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from django_webhooks.transport.addresses import Network, permitted
from django_webhooks.transport.resolver import start_lookup

MAX_URL_LENGTH = 2048
LOOKUP_SECONDS = 2.0
MASK = "***"

# Invisible characters that come along with pasted text.
BLANKS = " \t\r\n\f\v\u00a0\u200b\u200e\u200f\u202f\u2060\u3000\ufeff"

_USERINFO = re.compile(r"^([^/?#]*//)[^/?#]*@")
# `urlsplit` would refuse a password with a bracket in it, and blame the host.
_URL = re.compile(
    r"https://(?:(?P<userinfo>[^/?#]*)@)?(?P<host>\[[^\]/?#]*\](?![^:/?#])|[^:/?#]*)"
    r"(?::(?P<port>[^/?#]*))?(?P<path>[^#]*)",
    re.ASCII | re.IGNORECASE,
)
_LABEL = re.compile(r"[a-z0-9_-]{1,63}")
_NUMBER = re.compile(r"[0-9]+|0x[0-9a-f]*")
_STRAY_PERCENT = re.compile(r"%(?![0-9A-Fa-f]{2})")


def clean_url(text: str, allowed_networks: Sequence[Network], *, resolve: bool = True) -> str:
    """The normal form of a URL that may be called, or a `ValidationError` with the cause.

    No message quotes the URL, which may hold a password. Without `resolve`, a name is not looked
    up until it is called.
    """
    parts = _split(text.strip(BLANKS))
    if parts["userinfo"] == MASK:
        raise ValidationError(
            _("The user and password are hidden as ***. Type them again, or remove them."),
            code="masked",
        )
    host, port = _clean_host(parts["host"]), _clean_port(parts["port"])
    credentials = _quote(parts["userinfo"]) + "@" if parts["userinfo"] else ""
    path = _quote(parts["path"].removeprefix("/"), safe="/?@[]")
    url = f"https://{credentials}{host}{port}/{path}"
    _check_length(url)
    if resolve or host.startswith("[") or _NUMBER.fullmatch(host.rpartition(".")[2]):
        _check_addresses(host.strip("[]"), allowed_networks)
    return url


def mask_url(url: str) -> str:
    """The URL as it may be shown. The user goes too, as it is often a token."""
    return _USERINFO.sub(rf"\1{MASK}@", url)


def origin(url: str) -> str:
    """The scheme, host and port of a clean URL."""
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"


def _split(text: str) -> re.Match[str]:
    _check_length(text)
    parts = _URL.match(text)
    if not parts:
        raise ValidationError(_("The URL must start with https://."), code="scheme")
    if " " in text or "\\" in text or not text.isprintable():
        raise ValidationError(
            _("The URL cannot contain spaces, backslashes or invisible characters."),
            code="characters",
        )
    return parts


def _check_length(url: str) -> None:
    if len(url) > MAX_URL_LENGTH:
        raise ValidationError(
            _("The URL is longer than %(limit)d characters."),
            code="too_long",
            params={"limit": MAX_URL_LENGTH},
        )


def _clean_host(host: str) -> str:
    try:
        if host.startswith("[") and host.endswith("]") and "%" not in host:
            address = IPv6Address(host[1:-1])
            return str(address.ipv4_mapped or f"[{address}]")
        labels = [
            label if label.isascii() else idna.alabel(label).decode()
            for label in idna.uts46_remap(host, std3_rules=False).removesuffix(".").split(".")
        ]
        name = ".".join(labels)
        # Resolvers read 0x7f.1 and 2130706433 as addresses. Only the plain spelling is taken.
        if _NUMBER.fullmatch(labels[-1]):
            return str(IPv4Address(name))
    except ValueError:
        raise _bad_host() from None
    if len(name) > 253 or not all(map(_LABEL.fullmatch, labels)):
        raise _bad_host()
    return name


def _bad_host() -> ValidationError:
    return ValidationError(
        _("The URL needs a valid server name or IP address after https://."), code="host"
    )


def _clean_port(text: str | None) -> str:
    if not text:
        return ""
    if not (text.isascii() and text.isdigit() and 0 < int(text) < 65536):
        raise ValidationError(_("The URL's port must be a number from 1 to 65535."), code="port")
    return "" if int(text) == 443 else f":{int(text)}"


def _quote(text: str, safe: str = "") -> str:
    return quote(_STRAY_PERCENT.sub("%25", text), safe="%!$&'()*+,;=:" + safe)


def _check_addresses(host: str, allowed_networks: Sequence[Network]) -> None:
    try:
        addresses = start_lookup(host).result(LOOKUP_SECONDS)
    except OSError:
        return  # The name may exist tomorrow, and every connection is checked anyway.
    if not permitted(addresses, allowed_networks):
        raise ValidationError(
            _("The URL leads to a private or reserved address. Use a public one."),
            code="forbidden_address",
        )
