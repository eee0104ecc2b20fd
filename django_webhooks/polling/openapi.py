"""The three calls, described for drf-spectacular.

These decorate classes: on a method they would build on the host's DEFAULT_SCHEMA_CLASS.
"""

from typing import Any

from drf_spectacular.openapi import AutoSchema
from drf_spectacular.utils import OpenApiParameter, OpenApiResponse, extend_schema

from django_webhooks.polling.problems import MEDIA_TYPE
from django_webhooks.polling.reading import MAX_IDS
from django_webhooks.queue.offers import PAGE_EVENTS

Schema = dict[str, Any]

TAGS = ["polling"]
TEXT = {"type": "string"}
INTEGER = {"type": "integer"}
ID = {"type": "string", "format": "uuid"}
MOMENT = {"type": "string", "format": "date-time"}


class NamedSchema(AutoSchema):
    def get_operation_id(self) -> str:
        # The default is made from the path, colon included.
        return str(self.view.operation_id)  # type: ignore[attr-defined]


def _object(required: Schema, **optional: Schema) -> Schema:
    return {"type": "object", "required": list(required), "properties": required | optional}


def _problem(status: int, description: str, **members: Schema) -> dict[Any, OpenApiResponse]:
    schema = _object({"title": TEXT, "status": INTEGER, **members})
    return {(status, MEDIA_TYPE): OpenApiResponse(schema, description)}


TOKEN_REQUEST = _object(
    {"grant_type": {"type": "string", "enum": ["client_credentials"]}},
    client_id=ID,
    client_secret={"type": "string", "format": "password"},
    scope=TEXT,
)
TOKEN = _object({"access_token": TEXT, "token_type": TEXT, "expires_in": INTEGER})
ORDER_EVENT = _object(
    {"eventId": ID, "eventType": TEXT, "orderId": ID, "orderURL": TEXT, "createdAt": MOMENT},
    sourceAppId=ID,
    virtualBrand=TEXT,
    metadata={"type": "object"},
)
STANDARD_EVENT = _object({"id": ID, "type": TEXT, "timestamp": MOMENT, "data": {"type": "object"}})
EVENTS = {
    "type": "array",
    "maxItems": PAGE_EVENTS,
    "items": {
        "anyOf": [
            {"title": "Open Delivery", **ORDER_EVENT},
            {"title": "Standard Webhooks", **STANDARD_EVENT},
            {"title": "Another profile's envelope", "type": "object"},
        ]
    },
}
ACKNOWLEDGED = {
    "type": "array",
    "maxItems": MAX_IDS,
    "items": {"anyOf": [_object({"id": ID}), _object({"eventId": ID}), ID]},
}
UNAUTHORIZED = _problem(401, "The token is missing, invalid or expired.")
TOO_LARGE = _problem(413, "The body is too large.")

token = extend_schema(
    summary="Get a polling token",
    description="OAuth 2.0 client credentials, in the body or as HTTP Basic.",
    tags=TAGS,
    request={"application/x-www-form-urlencoded": TOKEN_REQUEST, "application/json": TOKEN_REQUEST},
    responses={
        200: OpenApiResponse(TOKEN, "A bearer token."),
        **_problem(401, "The request or the credentials are wrong.", error=TEXT),
        **TOO_LARGE,
        **_problem(429, "Wrong again, after too many failures from this address.", error=TEXT),
    },
)
polling = extend_schema(
    summary="Poll for events",
    description="Oldest first, each as the body of its webhook. They repeat until acknowledged.",
    tags=TAGS,
    parameters=[
        OpenApiParameter(
            "eventType",
            {"type": "array", "items": TEXT},
            description="Only these types. Other events stay on offer, except in the Open "
            "Delivery profiles, where those that the page passes over are acknowledged.",
        )
    ],
    responses={
        200: OpenApiResponse(EVENTS, "Events, in the envelope of the subscription's profile."),
        204: OpenApiResponse(description="There are none."),
        **_problem(400, "An event type is unknown or empty. Nothing was acknowledged."),
        **UNAUTHORIZED,
        **_problem(503, "The subscription's profile is missing from the server's settings."),
    },
)
acknowledgment = extend_schema(
    summary="Acknowledge events",
    description="Polling stops offering them. Ids that are repeated or unknown are ignored.",
    tags=TAGS,
    request={"application/json": {"anyOf": [ACKNOWLEDGED, _object({"eventIds": ACKNOWLEDGED})]}},
    responses={
        202: OpenApiResponse(description="Acknowledged."),
        **_problem(400, "The body or an item is malformed. Nothing was acknowledged."),
        **UNAUTHORIZED,
        **TOO_LARGE,
        **_problem(415, "The body's charset is unknown."),
    },
)
