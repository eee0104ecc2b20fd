"""What an Open Delivery 1.7.0 event may say about an order, and its envelope."""

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple
from uuid import UUID

from django.utils.translation import gettext as _

from django_webhooks.encoding import InvalidEventData, encode, member_path
from django_webhooks.profiles import envelope
from django_webhooks.profiles.base import Message, Profile, utc_text
from django_webhooks.profiles.envelope import Schema
from django_webhooks.profiles.uri import to_uri

MAX_TEXT_LENGTH = 2048
TEST_ORDER_ID = str(UUID(int=0))
# It must have metadata even when there is nothing to put in it.
ALWAYS_WITH_METADATA = "CONFIRMED"


class Member(NamedTuple):
    """A member of the envelope or of its metadata. Every one is a string."""

    required: bool = False
    pattern: re.Pattern[str] | None = None
    description: str = "a string"
    keywords: Mapping[str, Any] = {}  # the pattern, as JSON Schema says it


CANCELLATION_CODES = (
    "BLOCKED_CUSTOMER",
    "CONSUMER_CANCELLATION_REQUESTED",
    "DELIVERY_PROBLEM",
    "DUPLICATE_APPLICATION",
    "INTERNAL_DIFFICULTIES_OF_THE_RESTAURANT",
    "ORDER_OUTSIDE_THE_DELIVERY_AREA",
    "OTHER_CANCELLATION_REASON",
    "OUTDATED_MENU",
    "OUTSIDE_DELIVERY_HOURS",
    "RESTAURANT_WITHOUT_DELIVERY_PERSON",
    "RISK_AREA",
    "SYSTEMIC_ISSUES",
    "UNAVAILABLE_ITEM",
)

_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
_URL = re.compile(r"https?://[^\x00-\x20\x7f/?#:][^\x00-\x20\x7f]*", re.IGNORECASE)

_ORDER = {
    "orderId": Member(True, _UUID, "a UUID with its dashes", {"format": "uuid"}),
    "orderURL": Member(True, _URL, "an absolute http(s) URL without spaces", {"format": "uri"}),
    "sourceAppId": Member(False, _UUID, "a UUID with its dashes", {"format": "uuid"}),
    "virtualBrand": Member(),
}
_CANCELLATION = {
    "reason": Member(True),
    "code": Member(
        True,
        re.compile("|".join(CANCELLATION_CODES)),
        f"one of {', '.join(CANCELLATION_CODES)}",
        {"enum": list(CANCELLATION_CODES)},
    ),
    "clientId": Member(),
}

# Each event type, and the members of its metadata.
EVENT_TYPES: Mapping[str, Mapping[str, Member]] = {
    "CREATED": {},
    "CONFIRMED": {"clientId": Member()},
    "PREPARATION_REQUESTED": {},
    "PREPARING": {},
    "READY_FOR_PICKUP": {},
    "PICKUP_AREA_ASSIGNED": {"pickupArea": Member()},
    "PICKED_UP": {},
    "DISPATCHED": {},
    "DELIVERED": {},
    "CONCLUDED": {},
    "ORDER_CANCELLATION_REQUEST": _CANCELLATION,
    "CANCELLATION_REQUESTED": _CANCELLATION,
    "CANCELLATION_REQUEST_DENIED": _CANCELLATION,
    "CANCELLED": _CANCELLATION,
    "CANCELLED_DENIED": _CANCELLATION,
}


class OrderEvents(Profile):
    """The base of the profiles that send this envelope."""

    accepts_any_data = False
    poll_acknowledges_other_types = True  # Open Delivery requires it.

    def check_type(self, name: str) -> None:
        if name not in EVENT_TYPES:
            raise InvalidEventData(
                f"{name!r} is not an Open Delivery event type; use one of {', '.join(EVENT_TYPES)}."
            )

    def check(self, event_type: str, data: Mapping[str, Any]) -> None:
        self.check_type(event_type)
        order = dict(data)
        metadata = order.pop("metadata", None)
        if metadata is not None and not isinstance(metadata, Mapping):
            raise InvalidEventData("data.metadata must be a mapping.")
        _check_members(event_type, "data", order, _ORDER)
        _check_members(event_type, "data.metadata", metadata or {}, EVENT_TYPES[event_type])
        try:
            to_uri(order["orderURL"])
        except ValueError:
            raise InvalidEventData("data.orderURL has an invalid host or port.") from None

    def data_schema(self, event_type: str) -> Schema:
        return _order_schema(event_type)

    def test_event(self) -> tuple[str, dict[str, Any]]:
        # A type that asks nothing of the merchant, about an order that cannot exist.
        url = f"https://test.invalid/{TEST_ORDER_ID}"
        return "CONCLUDED", {"orderId": TEST_ORDER_ID, "orderURL": url}

    def body(self, message: Message, now: int) -> bytes:
        data = json.loads(message.data.decode())
        url = data["orderURL"]
        with suppress(ValueError):  # A stored event is sent even if its URL cannot be repaired.
            url = to_uri(url)
        body = {
            "eventId": message.event_id,
            "eventType": message.type,
            "orderId": data["orderId"],
            "orderURL": url,
            "createdAt": utc_text(message.created_at),
            **_optional_members(message.type, data),
        }
        return encode(body).encode()

    def body_schema(self, event_type: str, data: Schema) -> Schema:
        order = _order_schema(event_type)
        members = order["properties"]
        schema = envelope.object_of(
            eventId=envelope.event_id(),
            eventType=envelope.event_type(event_type),
            orderId=members.pop("orderId"),
            orderURL=members.pop("orderURL"),
            createdAt=envelope.created_at(),
        )
        schema["properties"] |= members
        if "metadata" in order["required"] or event_type == ALWAYS_WITH_METADATA:
            schema["required"].append("metadata")
        return schema


def _order_schema(event_type: str) -> Schema:
    order = _object_schema(_ORDER)
    if members := EVENT_TYPES[event_type]:
        order["properties"]["metadata"] = metadata = _object_schema(members)
        metadata["description"] = _("Details of this type of event.")
        if metadata["required"]:
            order["required"].append("metadata")
    return order


def _object_schema(members: Mapping[str, Member]) -> Schema:
    meanings = {
        "orderId": _("The order that the event is about."),
        "orderURL": _("Where to fetch the order. The event never includes it."),
        "sourceAppId": _("The application that the order came from."),
        "virtualBrand": _("The brand that the order was placed with."),
        "clientId": _("The client that caused the event."),
        "pickupArea": _("Where the order waits to be collected."),
        "reason": _("The reason, for people to read."),
        "code": _("The reason, for programs to read."),
    }
    return {
        "type": "object",
        "properties": {
            key: {"type": "string", **member.keywords, "description": meanings[key]}
            for key, member in members.items()
        },
        "required": [key for key, member in members.items() if member.required],
    }


def _optional_members(event_type: str, data: Mapping[str, Any]) -> dict[str, Any]:
    """Return what follows the five fixed members of the envelope, without the nulls."""
    members = {
        key: data[key] for key in ("sourceAppId", "virtualBrand") if data.get(key) is not None
    }
    metadata = _without_nulls(data.get("metadata") or {})
    if metadata or event_type == ALWAYS_WITH_METADATA:
        members["metadata"] = metadata
    return members


def _without_nulls(values: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in values.items() if value is not None}


def _check_members(
    event_type: str, path: str, values: Mapping[str, Any], members: Mapping[str, Member]
) -> None:
    values = _without_nulls(values)
    for key, value in values.items():
        member = members.get(key)
        if member is None:
            raise InvalidEventData(
                f"{member_path(path, key)} is not part of a {event_type} event. The envelope "
                "never carries the order: receivers fetch it from orderURL."
            )
        if isinstance(value, str) and len(value) > MAX_TEXT_LENGTH:
            raise InvalidEventData(f"{path}.{key} is longer than {MAX_TEXT_LENGTH:,} characters.")
        if not isinstance(value, str) or (member.pattern and not member.pattern.fullmatch(value)):
            raise InvalidEventData(f"{path}.{key} must be {member.description}.")
    for key, member in members.items():
        if member.required and key not in values:
            raise InvalidEventData(f"{path}.{key} is required in a {event_type} event.")
