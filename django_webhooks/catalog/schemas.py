"""What an event type's data and a profile's envelope look like. The page and the API share it."""

import json
from typing import Any

from django.utils.translation import gettext as _

from django_webhooks.catalog.examples import example_of
from django_webhooks.catalog.serializers import Schema, schema_of
from django_webhooks.conf import conf
from django_webhooks.encoding import InvalidEventData, encode
from django_webhooks.profiles import Message, Profile
from django_webhooks.profiles.base import utc_text, utc_text_with_milliseconds
from django_webhooks.registry import Declaration

# Every value differs, so each can be recognised wherever a profile puts it.
EVENT_ID = "019cec52-8d40-7a31-9c55-2e8b6f0d41a7"
DELIVERY_ID = "019cec52-8d41-7f02-8b3d-95c47a1e60b8"
CREATED_AT = 1773491400
SENT_AT = CREATED_AT + 1

_JSON_TYPES = {dict: "object", list: "array", str: "string", bool: "boolean", int: "integer"}


def data_schema(type_: Declaration) -> Schema:
    """The inline JSON Schema of the type's serializer; any object if it has none."""
    return schema_of(type_.serializer) if type_.serializer else {"type": "object"}


def example_data(type_: Declaration) -> dict[str, Any]:
    """The declared example as JSON holds it, or else one that the type's profiles accept."""
    example = type_.example
    if example is None:
        example = example_of(data_schema(type_))
        for name, profile in conf.profiles.items():
            if type_.is_carried_by(name):
                example = _fitted(example, profile, type_.name)
    try:
        data: dict[str, Any] = json.loads(encode(example))
    except InvalidEventData as error:
        raise InvalidEventData(f"The example of {type_.name}: {error}") from error
    return data


def example_message(name: str, data: dict[str, Any]) -> Message:
    return Message(EVENT_ID, DELIVERY_ID, name, CREATED_AT, encode(data).encode())


def envelope_schema(profile: Profile, type_: Declaration) -> Schema:
    """The JSON Schema of a request body, read off one that the profile really makes."""
    fixed = profile.data_schema(type_.name)
    # The nameless member tells empty data from an empty object of the envelope.
    data = example_of(_only(fixed)) if fixed else {**example_data(type_), "": EVENT_ID}
    try:
        envelope = json.loads(profile.body(example_message(type_.name, data), SENT_AT))
    except ValueError:  # a profile whose body is not JSON
        return {"type": "string"}
    return _describe(envelope, type_.name, data, fixed or data_schema(type_))


def meanings(name: str) -> dict[str | int, Schema]:
    """What each value of an example message stands for."""
    created, sent = _("When the event happened."), _("When this attempt was made.")
    event = _("The event's id. It is the same on every retry and resend.")
    delivery = _("The id of this event for your subscription, the same on every retry and resend.")
    return {
        name: {"type": "string", "const": name, "description": _("The event type.")},
        EVENT_ID: {"type": "string", "format": "uuid", "description": event},
        DELIVERY_ID: {"type": "string", "format": "uuid", "description": delivery},
        utc_text(CREATED_AT): {"type": "string", "format": "date-time", "description": created},
        utc_text_with_milliseconds(CREATED_AT): {
            "type": "string",
            "format": "date-time",
            "description": created,
        },
        utc_text(SENT_AT): {"type": "string", "format": "date-time", "description": sent},
        CREATED_AT: {"type": "integer", "format": "unix-time", "description": created},
        SENT_AT: {"type": "integer", "format": "unix-time", "description": sent},
    }


def _describe(value: Any, name: str, data: dict[str, Any], schema: Schema) -> Schema:
    if value == data:
        return schema
    if not isinstance(value, dict):
        known = meanings(name).get(value) if isinstance(value, str | int) else None
        return known or ({"type": _JSON_TYPES[type(value)]} if type(value) in _JSON_TYPES else {})
    # An envelope may spread the data's members among its own instead of nesting them.
    spread = any(key in data and data[key] == member for key, member in value.items())
    members = schema.get("properties", {}) if spread else {}
    own = {
        key: members[key] if key in members else _describe(member, name, data, schema)
        for key, member in value.items()
        if key
    }
    return {"type": "object", "properties": {**own, **members}, "required": list(own)}


def _fitted(example: dict[str, Any], profile: Profile, name: str) -> Any:
    """A profile that restricts the data has the last word over the serializer."""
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
