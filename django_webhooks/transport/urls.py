"""From a URL as people paste it to the one form that is stored."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from ipaddress import IPv4Address, IPv6Address
from urllib.parse import quote, urlsplit

import idna
from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from django_webhooks.transport import resolver
from django_webhooks.transport.addresses import Address, Network, literal, permitted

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

_looked_up: ContextVar[dict[str, list[Address]]] = ContextVar("looked_up")


def clean_url(text: str, allowed_networks: Sequence[Network], *, resolve: bool = True) -> str:
    """The normal form of a URL that may be called, or a `ValidationError` with the cause.

    No message quotes the URL, which may hold a password. Without `resolve`, a name is not looked
    up until it is called.
    """
    text = _within_limit(text.strip(BLANKS))
    if not (parts := _URL.match(text)):
        raise ValidationError(_("The URL must start with https://."), code="scheme")
    if " " in text or "\\" in text or not text.isprintable():
        message = _("The URL cannot contain spaces, backslashes or invisible characters.")
        raise ValidationError(message, code="characters")
    if parts["userinfo"] == MASK:
        message = _("The user and password are hidden as ***. Type them again, or remove them.")
        raise ValidationError(message, code="masked")
    host = _clean_host(parts["host"])
    port = _clean_port(parts["port"] or "443")
    credentials = _quote(parts["userinfo"]) + "@" if parts["userinfo"] else ""
    path = _quote(parts["path"].removeprefix("/"), safe="/?@[]")
    url = _within_limit(f"https://{credentials}{host}{port}/{path}")
    # A name that is not found may exist tomorrow, and every connection is checked anyway.
    if not (found := literal(host.strip("[]"))) and resolve:
        found = _addresses_of(host)
    if found and not permitted(found, allowed_networks):
        message = _("The URL leads to a private or reserved address. Use a public one.")
        raise ValidationError(message, code="forbidden_address")
    return url


@contextmanager
def looked_up(texts: Iterable[str]) -> Iterator[None]:
    """Looks up the hosts of these URLs, so that `clean_url` waits for none of them in the block."""
    found = {}
    for text in texts:
        with suppress(ValidationError):
            if parts := _URL.match(text.strip(BLANKS)):
                host = _clean_host(parts["host"])
                found[host] = literal(host.strip("[]")) or _addresses_of(host)
    token = _looked_up.set(found)
    try:
        yield
    finally:
        _looked_up.reset(token)


def mask_url(url: str) -> str:
    """The URL as it may be shown. The user goes too, as it is often a token."""
    return _USERINFO.sub(rf"\1{MASK}@", url)


def origin(url: str) -> str:
    """The scheme, host and port of a clean URL."""
    return "https://" + urlsplit(url).netloc.rpartition("@")[2]


def _addresses_of(host: str) -> list[Address]:
    known = _looked_up.get({})
    if host in known:
        return known[host]
    try:
        return resolver.in_thread(lambda: resolver.look_up(host) or []).result(LOOKUP_SECONDS)
    except OSError:
        return []


def _within_limit(url: str) -> str:
    if len(url) > MAX_URL_LENGTH:
        message = _("The URL is longer than %(limit)d characters.")
        raise ValidationError(message, code="too_long", params={"limit": MAX_URL_LENGTH})
    return url


def _clean_host(host: str) -> str:
    with suppress(ValueError):
        if host.startswith("[") and host.endswith("]") and "%" not in host:
            address = IPv6Address(host[1:-1])
            return str(address.ipv4_mapped or f"[{address}]")
        labels = idna.uts46_remap(host, std3_rules=False).removesuffix(".").split(".")
        labels = [label if label.isascii() else idna.alabel(label).decode() for label in labels]
        name = ".".join(labels)
        # Resolvers read 0x7f.1 and 2130706433 as addresses. Only the plain spelling is taken.
        if _NUMBER.fullmatch(labels[-1]):
            return str(IPv4Address(name))
        if len(name) <= 253 and all(map(_LABEL.fullmatch, labels)):
            return name
    message = _("The URL needs a valid server name or IP address after https://.")
    raise ValidationError(message, code="host")


def _clean_port(text: str) -> str:
    if not (text.isascii() and text.isdigit() and 0 < int(text) < 65536):
        raise ValidationError(_("The URL's port must be a number from 1 to 65535."), code="port")
    return "" if int(text) == 443 else f":{int(text)}"


def _quote(text: str, safe: str = "") -> str:
    return quote(_STRAY_PERCENT.sub("%25", text), safe="%!$&'()*+,;=:" + safe)
