"""JSON Schemas of what an envelope says about its event, for `Profile.body_schema`."""

from typing import Any

from django.utils.translation import gettext as _

Schema = dict[str, Any]


def object_of(**members: Schema) -> Schema:
    """An object that always has these members."""
    return {"type": "object", "properties": members, "required": list(members)}


def event_id() -> Schema:
    description = _("The event's id. It is the same on every retry and resend.")
    return {"type": "string", "format": "uuid", "description": description}


def event_type(name: str) -> Schema:
    return {"type": "string", "const": name, "description": _("The event type.")}


def created_at() -> Schema:
    return {"type": "string", "format": "date-time", "description": _("When the event happened.")}


def sent_at() -> Schema:
    description = _("When this attempt was made.")
    return {"type": "string", "format": "date-time", "description": description}
