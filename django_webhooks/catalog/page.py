"""One profile's page: everything on it is read from the configuration or made by the profile."""

import json
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.template.loader import render_to_string
from django.urls import NoReverseMatch, reverse
from django.utils import translation
from django.utils.translation import gettext as _

from django_webhooks import registry
from django_webhooks.catalog import schemas
from django_webhooks.catalog.fields import fields_of
from django_webhooks.catalog.highlighting import highlight
from django_webhooks.catalog.retries import reactions, retry_table, spell
from django_webhooks.catalog.signature import Scheme, example_secret, find_scheme, header_holding
from django_webhooks.conf import conf
from django_webhooks.profiles import Message, Profile
from django_webhooks.profiles.signing import TOLERANCE
from django_webhooks.subscriptions import offers
from django_webhooks.transport.target import USER_AGENT

TEMPLATES = "django_webhooks/catalog"
LANGUAGES = {"en": "English", "pt-br": "Português"}
VERIFIERS = {"python": "Python", "node": "Node.js", "php": "PHP"}
# Each polling URL's name, and its place under a base that this project does not serve.
POLLING_PATHS = {
    "token": "/oauth/token",
    "polling": "/v1/events:polling",
    "acknowledgment": "/v1/events/acknowledgment",
}


def language_for(code: str | None) -> str | None:
    """The page's language that is nearest to a code such as `pt_BR`, if it has one."""
    wanted = (code or "").strip().lower().replace("_", "-").partition("-")[0]
    return next((known for known in _on_offer() if known.partition("-")[0] == wanted), None)


def render_page(name: str, language: str, *, origin: str = "", served: bool = False) -> str:
    """`origin` goes before the polling paths. A `served` page links to its other language."""
    profile = conf.profiles[name]
    types = registry.carried_by(name)
    test_type, test_data = profile.test_event()
    with translation.override(language):
        shown = (types[0].name, schemas.example_data(types[0])) if types else (test_type, test_data)
        message = schemas.example_message(*shown)
        scheme = find_scheme(profile)
        context = {
            "language": language,
            "languages": _on_offer() if served else {},
            "title": getattr(profile, "brand", name),
            "profile": profile,
            "timeout": spell(profile.timeout),
            "tolerance": spell(TOLERANCE),
            "overlap": _spell_if_set(profile.secret_overlap),
            "disable_after": _spell_if_set(profile.disable_after),
            "retries": retry_table(profile),
            "reactions": reactions(profile),
            "request": _request(profile, message),
            "events": [_event(profile, type_) for type_ in types],
            "test_type": test_type,
            "test_body": _pretty_body(profile, schemas.example_message(test_type, test_data)),
            "scheme": scheme,
            "verifiers": _verifiers(scheme) if scheme else [],
            "polling": _polling(message, origin) if profile.polling else None,
            "source_ips": conf.source_ips,
        }
        return render_to_string(f"{TEMPLATES}/page.html", context)


def _on_offer() -> dict[str, str]:
    return LANGUAGES if settings.USE_I18N else {"en": LANGUAGES["en"]}


def _spell_if_set(duration: timedelta | None) -> str:
    return spell(duration) if duration else ""


def _request(profile: Profile, message: Message) -> dict[str, Any]:
    secret, body = example_secret(profile), profile.body(message, schemas.SENT_AT)
    signed = profile.headers(message, body, [secret], schemas.SENT_AT)
    headers = {"User-Agent": USER_AGENT, **signed}
    notes = {str(value): it["description"] for value, it in schemas.meanings(message.type).items()}
    notes[signed.get(profile.signature_header, "")] = _("Proves that the request is ours.")
    notes["application/json"] = _("The body is JSON, in UTF-8.")
    notes[USER_AGENT] = _("Names the sender. Anyone can copy it, so do not rely on it.")
    return {
        "secret": secret,
        "now": schemas.SENT_AT,
        "headers": [(name, value, notes.get(value, "")) for name, value in headers.items()],
        "id_header": header_holding(signed, message.event_id, message.delivery_id),
        "body": highlight(body.decode(errors="replace")),
    }


def _event(profile: Profile, type_: registry.Declaration) -> dict[str, Any]:
    schema = schemas.envelope_schema(profile, type_)
    message = schemas.example_message(type_.name, schemas.example_data(type_))
    return {
        "name": type_.name,
        "label": type_.label,
        "fields": list(fields_of(schema)),
        "example": _pretty_body(profile, message),
        "schema": _pretty(schema),
    }


def _pretty_body(profile: Profile, message: Message) -> str:
    body = profile.body(message, schemas.SENT_AT)
    try:
        return _pretty(json.loads(body))
    except ValueError:  # a profile whose body is not JSON
        return body.decode(errors="replace")


def _pretty(value: object) -> str:
    return highlight(json.dumps(value, indent=2, ensure_ascii=False, default=str))


def _verifiers(scheme: Scheme) -> list[tuple[str, str, str]]:
    context = {**scheme._asdict(), "tolerance": f"{TOLERANCE.total_seconds():.0f}"}
    return [
        (
            key,
            label,
            highlight(render_to_string(f"{TEMPLATES}/verifiers/{key}.txt", context).strip()),
        )
        for key, label in VERIFIERS.items()
    ]


def _polling(message: Message, origin: str) -> dict[str, Any]:
    try:
        urls = {name: origin + reverse(f"django_webhooks_polling:{name}") for name in POLLING_PATHS}
    except NoReverseMatch:
        urls, origin = POLLING_PATHS, ""
    base = "" if origin else "$BASE_URL"
    return {
        **{name: base + url for name, url in urls.items()},
        "page_size": offers.PAGE_EVENTS,
        "needs_base": not origin,
        "event_id": message.event_id,
    }
