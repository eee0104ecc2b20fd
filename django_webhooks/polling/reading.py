"""Reads requests in every shape that published clients send."""

import json
from base64 import b64decode
from collections.abc import Mapping
from typing import Any
from urllib.parse import unquote
from uuid import UUID

from django.core.exceptions import BadRequest, SuspiciousOperation
from django.http.multipartparser import MultiPartParserError
from django.utils.translation import gettext as _
from rest_framework.exceptions import ParseError
from rest_framework.request import Request

from django_webhooks.polling.authentication import authorization
from django_webhooks.polling.problems import TokenRefused, TooLarge
from django_webhooks.subscriptions import Credentials

MAX_IDS = 1000
MAX_ACKNOWLEDGMENT_BYTES = 1024 * 1024
MAX_TOKEN_REQUEST_BYTES = 16 * 1024


def client_credentials(request: Request) -> Credentials:
    fields = _token_fields(request)
    if _text(fields, "grant_type").lower() != "client_credentials":
        raise TokenRefused("unsupported_grant_type", _("grant_type must be client_credentials."))
    given = Credentials(_text(fields, "client_id"), _text(fields, "client_secret"))
    if not given.client_secret:
        given = _basic_credentials(request)
    if not all(given):
        message = _("Send client_id and client_secret, in the body or as HTTP Basic.")
        raise TokenRefused("invalid_client", message)
    return given


def event_types(request: Request) -> list[str] | None:
    values = request.query_params.getlist("eventType")
    return [name for value in values for name in value.split(",")] or None


def event_ids(request: Request) -> set[UUID]:
    _check_size(request, MAX_ACKNOWLEDGMENT_BYTES)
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


def _token_fields(request: Request) -> Mapping[str, Any]:
    _check_size(request, MAX_TOKEN_REQUEST_BYTES)
    try:
        is_json = "json" in request.content_type.lower()
        fields = _json(request) if is_json else request._request.POST
    except ParseError as error:
        raise TokenRefused("invalid_request", str(error.detail)) from None
    except (BadRequest, MultiPartParserError, SuspiciousOperation):
        fields = None
    if not fields or not isinstance(fields, Mapping):
        message = _("Send grant_type and the credentials as a form or as a JSON object.")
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


def _check_size(request: Request, limit: int) -> None:
    declared = request.headers.get("Content-Length", "")
    # Under ASGI, a chunked body declares no length.
    size = int(declared) if declared.isdecimal() else len(request.body)
    if size > limit:
        raise TooLarge(_("The body must be at most %d bytes.") % limit)


def _json(request: Request) -> Any:
    try:
        return json.loads(request.body)
    except (ValueError, RecursionError) as error:
        raise ParseError(_("The body is not valid JSON: %s") % error) from None
