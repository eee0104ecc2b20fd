"""What an event type's data and a profile's envelope look like. The page and the API share it."""

import json
from typing import Any

from django.utils.translation import gettext as _

from django_webhooks.catalog.examples import example_of
from django_webhooks.catalog.serializers import schema_of
from django_webhooks.conf import conf
from django_webhooks.encoding import InvalidEventData, encode
from django_webhooks.profiles import Message, Profile, envelope
from django_webhooks.profiles.base import utc_text, utc_text_with_milliseconds
from django_webhooks.profiles.envelope import Schema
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
    """The JSON Schema of a request body: the profile's own, or else an outline of its example."""
    data = profile.data_schema(type_.name) or data_schema(type_, version)
    declared = profile.body_schema(type_.name, data) if _declares_its_body(profile) else None
    if declared is not None:
        return declared
    example = example_data(type_, version)
    message = example_message(type_.name, example)
    try:
        body = json.loads(profile.body(message, SENT_AT))
    except ValueError:  # a profile whose body is not JSON
        return {"type": "string"}
    return _outline(body, [(example, data), *meanings(message).items()])


def meanings(message: Message) -> dict[str | int, Schema]:
    """The schema of each value of an example message, in every form that a profile may give it."""
    delivery = _("The id of this event for your subscription, the same on every retry and resend.")
    unix_time = {"type": "integer", "format": "unix-time"}
    return {
        message.type: envelope.event_type(message.type),
        EVENT_ID: envelope.event_id(),
        DELIVERY_ID: {"type": "string", "format": "uuid", "description": delivery},
        SUBSCRIPTION_ID: {"type": "integer", "description": _("Your subscription's id.")},
        utc_text(CREATED_AT): envelope.created_at(),
        utc_text_with_milliseconds(CREATED_AT): envelope.created_at(),
        CREATED_AT: envelope.created_at() | unix_time,
        utc_text(SENT_AT): envelope.sent_at(),
        SENT_AT: envelope.sent_at() | unix_time,
    }


def _declares_its_body(profile: Profile) -> bool:
    """A subclass that replaces `body` is not described by the schema that it inherits."""
    nearest = next(
        vars(class_)
        for class_ in type(profile).__mro__
        if "body" in vars(class_) or "body_schema" in vars(class_)
    )
    return "body_schema" in nearest


def _outline(value: Any, known: list[tuple[Any, Schema]]) -> Schema:
    """Describes the known values wherever they stand. Of the other members it promises nothing."""
    for known_value, schema in known:
        if value == known_value:
            return schema
    if not isinstance(value, dict):
        return {}
    members = {key: _outline(member, known) for key, member in value.items()}
    required = [key for key, schema in members.items() if schema and schema.get("required") != []]
    return {"type": "object", "properties": members, "required": required}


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
