"""Reads requests in every shape that published clients send."""

import json
from base64 import b64decode
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote
from uuid import UUID

from django.core.exceptions import SuspiciousOperation
from django.http import QueryDict
from django.http.multipartparser import MultiPartParserError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy
from rest_framework.exceptions import ParseError, UnsupportedMediaType
from rest_framework.request import Request

from django_webhooks.json_views import BoundedRequest
from django_webhooks.polling.authentication import authorization
from django_webhooks.polling.problems import TokenRefused
from django_webhooks.subscriptions import Credentials

MAX_IDS = 1000
MAX_ACKNOWLEDGMENT_BYTES = 1024 * 1024
MAX_TOKEN_REQUEST_BYTES = 16 * 1024


def client_credentials(request: BoundedRequest) -> Credentials:
    fields = _token_fields(request)
    if (grant_type := _text(fields, "grant_type").lower()) != "client_credentials":
        error = "unsupported_grant_type" if grant_type else "invalid_request"
        raise TokenRefused(error, gettext_lazy("grant_type must be client_credentials."))
    given = Credentials(_text(fields, "client_id"), _text(fields, "client_secret"))
    if not given.client_secret:
        given = _basic_credentials(request)
    if not all(given):
        message = gettext_lazy("Send client_id and client_secret, in the body or as HTTP Basic.")
        raise TokenRefused("invalid_client", message)
    return given


def event_types(request: Request) -> list[str] | None:
    values = request.query_params.getlist("eventType")
    return [name for value in values for name in value.split(",")] or None


def event_ids(request: BoundedRequest) -> set[UUID]:
    document = _json(request)
    items = document.get("eventIds") if isinstance(document, dict) else document
    if not isinstance(items, list):
        raise ParseError(_("Send an array of events, or an object with an array in eventIds."))
    if len(items) > MAX_IDS:
        raise ParseError(_("Acknowledge at most %d events in one call.") % MAX_IDS)
    return {_event_id(index, item) for index, item in enumerate(items)}


def _event_id(index: int, item: object) -> UUID:
    value = item.get("id", item.get("eventId")) if isinstance(item, dict) else item
    try:
        return UUID(value.strip() if isinstance(value, str) else "")
    except ValueError:
        message = _("Item [%d]: id must be the UUID of an event. Nothing was acknowledged.")
        raise ParseError(message % index) from None


def _token_fields(request: BoundedRequest) -> Mapping[str, Any]:
    media_type = request.content_type.lower()
    try:
        content = request.content
        if "json" in media_type:
            fields = _json(request)
        elif media_type.startswith("multipart/"):
            fields = request._request.POST
        else:  # Django's own form parsing refuses any charset but UTF-8.
            fields = QueryDict(content, encoding="utf-8")
    except (MultiPartParserError, ParseError, SuspiciousOperation, UnsupportedMediaType):
        fields = None
    if not fields or not isinstance(fields, Mapping):
        message = gettext_lazy("Send grant_type and the credentials as a form or as a JSON object.")
        raise TokenRefused("invalid_request", message)
    return fields


def _text(fields: Mapping[str, Any], name: str) -> str:
    value = fields.get(name)
    return value.strip() if isinstance(value, str) else ""


def _basic_credentials(request: Request) -> Credentials:
    try:
        pair = b64decode(authorization(request, "basic")).decode()
    except ValueError:
        pair = ""
    client_id, _colon, client_secret = pair.partition(":")
    return Credentials(unquote(client_id), unquote(client_secret))


def _json(request: BoundedRequest) -> Any:
    try:
        return json.loads(request.content)
    except (ValueError, RecursionError) as error:
        raise ParseError(_("The body is not valid JSON: %s") % error) from None
