"""One profile's page: everything on it is read from the configuration or made by the profile."""

import json
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.template.loader import render_to_string
from django.urls import NoReverseMatch, reverse
from django.utils import translation

from django_webhooks import registry
from django_webhooks.catalog import schemas
from django_webhooks.catalog.fields import fields_of
from django_webhooks.catalog.highlighting import highlight
from django_webhooks.catalog.request import example_request, verifiers
from django_webhooks.catalog.retries import reactions, retry_table, spell
from django_webhooks.conf import conf
from django_webhooks.events import filters, versions, wording
from django_webhooks.profiles import Message, Profile, SignatureScheme
from django_webhooks.profiles.base import utc_text, utc_text_with_milliseconds
from django_webhooks.profiles.chat import Chat
from django_webhooks.profiles.order_events import TEST_ORDER_ID, OrderEvents
from django_webhooks.profiles.signing import TOLERANCE
from django_webhooks.queue import offers

LANGUAGES = {"en": "English", "pt-br": "Português"}
POLLING_INTERVAL = timedelta(seconds=30)
# Each polling URL's name, and its path for when this project does not serve it.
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
        request = example_request(profile, message)
        context = {
            "language": language,
            "languages": _on_offer() if served else {},
            "title": getattr(profile, "brand", None) or profile.label or name,
            "profile": profile,
            "timeout": spell(profile.timeout),
            "tolerance": spell(TOLERANCE),
            "overlap": _spell_if_set(profile.secret_overlap),
            "disable_after": _spell_if_set(profile.disable_after),
            "retries": retry_table(profile),
            "reactions": reactions(profile),
            "request": request,
            "members": _members(profile, message),
            "test_order": TEST_ORDER_ID if isinstance(profile, OrderEvents) else "",
            "events": [
                _event(profile, type_, version)
                for type_ in types
                for version in list(type_.versions)[::-1] or [""]
            ],
            "versions": [v for v in versions.names() if any(v in t.versions for t in types)],
            "filters": _filters(types) if types else None,
            "test_type": test_type,
            "test_body": _pretty_body(profile, schemas.example_message(test_type, test_data)),
            **_signature(request.scheme),
            "polling": _polling(profile, message, origin or conf.base_url or "")
            if profile.polling
            else None,
            "source_ips": conf.source_ips,
        }
        return render_to_string("django_webhooks/catalog/page.html", context)


def _on_offer() -> dict[str, str]:
    return LANGUAGES if settings.USE_I18N else {"en": LANGUAGES["en"]}


def _spell_if_set(duration: timedelta | None) -> str:
    return spell(duration) if duration else ""


def _signature(scheme: SignatureScheme | None) -> dict[str, Any]:
    if scheme is None:
        return {}
    algorithm = "Ed25519" if scheme.algorithm == "ed25519" else f"HMAC-{scheme.algorithm.upper()}"
    return {"scheme": scheme, "algorithm": algorithm, "verifiers": verifiers(scheme)}


def _members(profile: Profile, message: Message) -> dict[str, str]:
    """Where the body has the event's id, type and time, as dotted paths."""
    try:
        body = json.loads(profile.body(message, schemas.SENT_AT))
    except ValueError:  # a profile whose body is not JSON
        return {}
    created = schemas.CREATED_AT
    wanted = {
        "id": (message.event_id, message.delivery_id),
        "type": (message.type,),
        "time": (created, utc_text(created), utc_text_with_milliseconds(created)),
    }
    return {name: _path_of(body, values) for name, values in wanted.items()}


def _path_of(body: Any, values: tuple[object, ...]) -> str:
    for key, member in body.items() if isinstance(body, dict) else ():
        if member in values:
            return str(key)
        if nested := _path_of(member, values):
            return f"{key}.{nested}"
    return ""


def _event(profile: Profile, type_: registry.Declaration, version: str) -> dict[str, Any]:
    schema = schemas.envelope_schema(profile, type_, version)
    message = schemas.example_message(type_.name, schemas.example_data(type_, version))
    return {
        "key": f"{type_.name}@{version}" if version else type_.name,
        "name": type_.name,
        "version": version,
        "label": type_.label,
        "fields": list(fields_of(schema)),
        "example": _pretty_body(profile, message),
        "schema": _pretty(schema),
    }


def _filters(types: list[registry.Declaration]) -> dict[str, Any]:
    """Its example is a filter that the first type's example meets."""
    data = schemas.example_data(types[0])
    plain = [key for key, value in data.items() if key.isidentifier() and type(value) in (str, int)]
    example = {f"{plain[0]}__in": [data[plain[0]]]} if plain else {"total__gte": 100}
    return {
        "example": highlight(json.dumps(example, ensure_ascii=False)),
        "lookups": wording.LOOKUPS,
        "max_conditions": filters.MAX_CONDITIONS,
    }


def _pretty_body(profile: Profile, message: Message) -> str:
    if isinstance(profile, Chat):
        return "\n".join("".join(span.text for span in line) for line in profile.lines(message))
    body = profile.body(message, schemas.SENT_AT)
    try:
        return _pretty(json.loads(body))
    except ValueError:  # a profile whose body is not JSON
        return body.decode(errors="replace")


def _pretty(value: object) -> str:
    return highlight(json.dumps(value, indent=2, ensure_ascii=False, default=str))


def _polling(profile: Profile, message: Message, origin: str) -> dict[str, Any]:
    try:
        urls = {name: origin + reverse(f"django_webhooks_polling:{name}") for name in POLLING_PATHS}
    except NoReverseMatch:
        urls, origin = POLLING_PATHS, ""
    base = "" if origin else "$BASE_URL"
    return {
        **{name: base + url for name, url in urls.items()},
        "page_size": offers.PAGE_EVENTS,
        "interval": spell(POLLING_INTERVAL),
        "acknowledges_other_types": profile.poll_acknowledges_other_types,
        "needs_base": not origin,
        "event_id": message.event_id,
    }
