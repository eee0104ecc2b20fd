"""Request headers: which a subscription may add, and how they are written."""

import re
from collections.abc import Iterable, Mapping, Sequence
from wsgiref.util import is_hop_by_hop

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from django_webhooks.transport.urls import BLANKS

MAX_HEADERS = 20
MAX_NAME_LENGTH = 64
# Common servers refuse a request whose headers pass 8 KiB, ours and the URL included.
MAX_TOTAL_LENGTH = 4096

_NAME = re.compile(r"[A-Za-z0-9!#$%&'*+.^_`|~-]+")
_VALUE = re.compile(r"[ -~]*")

# Ours, or able to change how the request is framed, routed or answered.
_PROTECTED_PREFIXES = ("content-", "proxy-", "x-forwarded-", "x-http-method")
_PROTECTED = {
    "accept-encoding",
    "expect",
    "forwarded",
    "host",
    "http2-settings",
    "max-forwards",
    "trailer",
    "user-agent",
    "via",
    "x-method-override",
    "x-original-url",
    "x-real-ip",
    "x-rewrite-url",
}


def clean_headers(headers: Mapping[str, str], reserved: Iterable[str]) -> dict[str, str]:
    """A subscription's extra headers, trimmed, or a `ValidationError` that quotes no value."""
    if len(headers) > MAX_HEADERS:
        message = _("At most %(limit)d extra headers are allowed.")
        raise ValidationError(message, code="too_many", params={"limit": MAX_HEADERS})
    ours = _PROTECTED | set(map(_identity, reserved))
    cleaned: dict[str, str] = {}
    for raw_name, value in headers.items():
        name = _clean_name(raw_name)
        identity = _identity(name)
        if identity in ours or identity.startswith(_PROTECTED_PREFIXES) or is_hop_by_hop(identity):
            message = _("The header %(name)s is reserved and cannot be set.")
            raise ValidationError(message, code="reserved", params={"name": name})
        if identity in map(_identity, cleaned):
            message = _("The header %(name)s is given more than once.")
            raise ValidationError(message, code="duplicate", params={"name": name})
        cleaned[name] = value.strip(BLANKS) if isinstance(value, str) else ""
        if not cleaned[name] or not _VALUE.fullmatch(cleaned[name]):
            message = _(
                "The header %(name)s needs a value: one line of text, without accents or emoji."
            )
            raise ValidationError(message, code="value", params={"name": name})
        if sum(map(len, [*cleaned, *cleaned.values()])) > MAX_TOTAL_LENGTH:
            message = _("With %(name)s, the extra headers are longer than %(limit)d characters.")
            params = {"name": name, "limit": MAX_TOTAL_LENGTH}
            raise ValidationError(message, code="too_long", params=params)
    return cleaned


def head_template(request_line: str, fixed: Mapping[str, str], names: Sequence[str] = ()) -> str:
    """The head of a request, with a `%s` for the value of each of `names`.

    Each of them displaces an earlier header of that name, in any letter case.
    """
    if not all([*map(_NAME.fullmatch, [*fixed, *names]), *map(_VALUE.fullmatch, fixed.values())]):
        raise ValueError("A header's name is not a token, or its value is not printable ASCII.")
    last = {name.lower(): number for number, name in enumerate(names)}
    lines = [f"{name}: {value}" for name, value in fixed.items() if name.lower() not in last]
    text = "\r\n".join([f"{request_line} HTTP/1.1", *lines]).replace("%", "%%")
    for number, name in enumerate(names):
        # `%.0s` takes a value and writes nothing.
        text += f"\r\n{name.replace('%', '%%')}: %s" if last[name.lower()] == number else "%.0s"
    return text + "\r\n\r\n"


def require_sendable(values: Iterable[str]) -> None:
    text = "".join(values)
    if not (text.isascii() and text.isprintable()):
        raise ValueError("A header's value is not printable ASCII.")


def _identity(name: str) -> str:
    # CGI and WSGI servers hand X_Name and X-Name to the application as one header.
    return name.lower().replace("_", "-")


def _clean_name(text: str) -> str:
    name = text.strip(BLANKS)
    if len(name) > MAX_NAME_LENGTH or not _NAME.fullmatch(name):
        # Quote the first word only: the rest of a pasted "Name: value" is the value.
        word = _NAME.match(name)
        message = _(
            "The header name starting with “%(name)s” is not valid. "
            "Use up to %(limit)d letters, digits and hyphens."
        )
        params = {"name": word[0][:MAX_NAME_LENGTH] if word else "", "limit": MAX_NAME_LENGTH}
        raise ValidationError(message, code="name", params=params)
    return name
