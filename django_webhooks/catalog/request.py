"""The example request, and the code that verifies it."""

from contextlib import suppress
from dataclasses import asdict
from itertools import cycle
from os.path import commonprefix
from typing import NamedTuple

from django.template.loader import render_to_string
from django.utils.translation import gettext as _

from django_webhooks.catalog import schemas
from django_webhooks.catalog.highlighting import highlight
from django_webhooks.conf import conf
from django_webhooks.profiles import InvalidSignature, Message, Profile, SignatureScheme, ed25519
from django_webhooks.profiles.signing import TOLERANCE, require_match

LANGUAGES = {"python": "Python", "node": "Node.js", "php": "PHP"}


class Header(NamedTuple):
    name: str
    value: str
    meaning: str
    is_forgeable: bool  # It describes the event, and the signature does not cover it.


class Request(NamedTuple):
    key: str  # what the receiver verifies it with
    now: int
    headers: list[Header]
    body: str
    scheme: SignatureScheme | None
    id_header: Header | None


def example_request(profile: Profile, message: Message) -> Request:
    secret, body = _example_secret(profile), profile.body(message, schemas.SENT_AT)
    sent = profile.headers(message, body, [secret] if profile.has_secret else [], schemas.SENT_AT)
    key = profile.receiver_key(secret)
    scheme = _proven_scheme(profile, body, sent, key)
    about_event = {str(value): it["description"] for value, it in schemas.meanings(message).items()}
    by_name = {
        "User-Agent": _("Names the sender. Anyone can copy it, so do not rely on it."),
        profile.signature_header: _("Proves that the request is ours."),
        **profile.header_meanings,
    }
    by_value = {**about_event, "application/json": _("The body is JSON, in UTF-8.")}
    signed = [getattr(scheme, f"{part}_header") for part in scheme.signs] if scheme else sent
    headers = [
        Header(
            name,
            value,
            str(by_name.get(name) or by_value.get(value, "")),
            is_forgeable=name not in signed
            and (value in about_event or name in profile.header_meanings),
        )
        for name, value in {"User-Agent": conf.user_agent, **sent}.items()
    ]
    ids = (header for header in headers if header.value in (message.event_id, message.delivery_id))
    text = highlight(body.decode(errors="replace"))
    return Request(key, schemas.SENT_AT, headers, text, scheme, next(ids, None))


def verifiers(scheme: SignatureScheme) -> list[tuple[str, str, str]]:
    """Each language's key, name and highlighted source."""
    context = {
        **asdict(scheme),
        "ed25519": scheme.algorithm == "ed25519",
        "max_signatures": ed25519.MAX_SIGNATURES,
        "tolerance": f"{TOLERANCE.total_seconds():.0f}",
    }
    template = "django_webhooks/catalog/verifiers/{}.txt"
    return [
        (key, name, highlight(render_to_string(template.format(key), context).strip()))
        for key, name in LANGUAGES.items()
    ]


def _example_secret(profile: Profile) -> str:
    """A secret in the profile's format that is plainly made up, and the same every time."""
    secrets = [profile.new_secret() for _attempt in range(16)]
    prefix = commonprefix(secrets)  # noqa: RUF071
    filler = cycle("048c")  # valid as hex and as base64
    rest = secrets[0].removeprefix(prefix)
    return prefix + "".join("=" if character == "=" else next(filler) for character in rest)


def _proven_scheme(
    profile: Profile, body: bytes, headers: dict[str, str], key: str
) -> SignatureScheme | None:
    """A subclass can inherit a scheme and still sign in its own way. It gets no verifiers."""
    if scheme := profile.signature_scheme:
        with suppress(InvalidSignature):
            claim = scheme.claim(body, headers, key)
            require_match(claim.expected, claim.signatures)
            return scheme
    return None
