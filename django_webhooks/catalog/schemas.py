"""What an event type's data and a profile's envelope look like. The page and the API share it."""

import json
from contextlib import suppress
from typing import Any

from django.utils.translation import gettext as _

from django_webhooks.catalog.examples import example_of
from django_webhooks.catalog.serializers import Schema, schema_of
from django_webhooks.catalog.tracing import Tracer
from django_webhooks.conf import conf
from django_webhooks.encoding import InvalidEventData, encode
from django_webhooks.profiles import Message, Profile
from django_webhooks.profiles.base import utc_text, utc_text_with_milliseconds
from django_webhooks.registry import Declaration, declarations

# Every value differs, so each can be recognised wherever a profile puts it.
EVENT_ID = "019cec52-8d40-7a31-9c55-2e8b6f0d41a7"
DELIVERY_ID = "019cec52-8d41-7f02-8b3d-95c47a1e60b8"
SUBSCRIPTION_ID = 7351
CREATED_AT = 1773491400
SENT_AT = CREATED_AT + 1


def data_schema(type_: Declaration, version: str | None = None) -> Schema:
    """The inline JSON Schema of the type's serializer, by default the newest; else any object."""
    serializer = type_.serializer_for(version)
    return schema_of(serializer) if serializer else {"type": "object"}


def example_data(type_: Declaration, version: str | None = None) -> dict[str, Any]:
    """The declared example as JSON holds it, or else one that the type's profiles accept."""
    # The declared example is that of the newest version.
    example = type_.example if type_.serializer_for(version) is type_.serializer else None
    if example is None:
        example = example_of(data_schema(type_, version))
        for name, profile in conf.profiles.items():
            if type_.is_carried_by(name):
                example = _fitted(example, profile, type_.name)
    try:
        data: dict[str, Any] = json.loads(encode(example))
    except InvalidEventData as error:
        raise InvalidEventData(f"The example of {type_.name}: {error}") from error
    return data


def example_message(name: str, data: dict[str, Any]) -> Message:
    label = declarations[name].label if name in declarations else ""
    payload = encode(data).encode()
    return Message(EVENT_ID, DELIVERY_ID, name, CREATED_AT, payload, SUBSCRIPTION_ID, label=label)


def envelope_schema(profile: Profile, type_: Declaration, version: str | None = None) -> Schema:
    """The JSON Schema of a request body, read off the bodies that the profile really makes."""

    def render(data: dict[str, Any]) -> Any:
        return json.loads(profile.body(example_message(type_.name, data), SENT_AT))

    example = example_data(type_, version)
    try:
        render(example)
    except ValueError:  # a profile whose body is not JSON
        return {"type": "string"}
    schema = profile.data_schema(type_.name) or data_schema(type_, version)
    known = meanings(example_message(type_.name, example))
    # Generated data has every optional member and no null, but the profile may refuse it.
    with suppress(Exception):
        return Tracer(render, example | example_of(schema), schema, known).body_schema()
    return Tracer(render, example, schema, known).body_schema()


def meanings(message: Message) -> dict[str | int, Schema]:
    """The schema of each value of an example message, in every form that a profile may give it."""
    created = {"description": _("When the event happened.")}
    sent = {"description": _("When this attempt was made.")}
    event = _("The event's id. It is the same on every retry and resend.")
    delivery = _("The id of this event for your subscription, the same on every retry and resend.")
    text = {"type": "string", "format": "date-time"}
    number = {"type": "integer", "format": "unix-time"}
    name = message.type
    return {
        name: {"type": "string", "const": name, "description": _("The event type.")},
        EVENT_ID: {"type": "string", "format": "uuid", "description": event},
        DELIVERY_ID: {"type": "string", "format": "uuid", "description": delivery},
        SUBSCRIPTION_ID: {"type": "integer", "description": _("Your subscription's id.")},
        utc_text(CREATED_AT): text | created,
        utc_text_with_milliseconds(CREATED_AT): text | created,
        CREATED_AT: number | created,
        utc_text(SENT_AT): text | sent,
        SENT_AT: number | sent,
    }


def _fitted(example: dict[str, Any], profile: Profile, name: str) -> Any:
    """Where a profile restricts the data, its rule replaces the serializer's example."""
    if fixed := profile.data_schema(name):
        return example_of(_only(fixed, *example))
    try:
        profile.check(name, example)
    except InvalidEventData:
        return profile.test_event()[1]
    return example


def _only(schema: Schema, *optional: str) -> Schema:
    wanted = {*schema.get("required", ()), *optional}
    members = schema.get("properties", {})
    return {**schema, "properties": {key: members[key] for key in members if key in wanted}}
