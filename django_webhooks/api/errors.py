"""Errors have two shapes: `{field: [messages]}` for bad values, else `{detail, code}`."""

from collections.abc import Iterator
from typing import Any

from django.core import exceptions as django
from django.http import Http404
from django.utils.translation import gettext as _
from rest_framework import exceptions as drf
from rest_framework.response import Response

from django_webhooks.encryption import MissingKey


class Refusal(drf.APIException):
    def __init__(self, status: int, message: str, code: str) -> None:
        super().__init__(message, code)
        self.status_code = status


def respond(error: Exception, context: object) -> Response | None:
    """The exception handler. It returns None for an unexpected error, which Django then reports."""
    error = _as_api_error(error)
    if isinstance(error, drf.ValidationError) and isinstance(error.detail, dict):
        return Response({name: list(messages_in(why)) for name, why in error.detail.items()}, 400)
    if not isinstance(error, drf.APIException):
        return None
    messages = list(messages_in(error.detail))
    body = {"detail": " ".join(messages), "code": messages[0].code if messages else "error"}
    response = Response(body, error.status_code)
    if challenge := getattr(error, "auth_header", None):
        response["WWW-Authenticate"] = challenge
    if error.status_code == 429:
        response["Retry-After"] = "60"
    return response


def _as_api_error(error: Exception) -> Exception:
    if isinstance(error, Http404):
        return drf.NotFound()
    if isinstance(error, django.PermissionDenied):
        return drf.PermissionDenied(str(error) or None)
    if isinstance(error, MissingKey):
        message = _("A stored secret cannot be decrypted. Ask the site's operator for help.")
        return Refusal(409, message, "missing_key")
    if isinstance(error, django.ValidationError):
        if hasattr(error, "error_dict"):
            return drf.ValidationError(error.message_dict)
        code = getattr(error, "code", None) or "conflict"
        status = {"deleted": 404, "throttled": 429}.get(code, 409)
        return Refusal(status, " ".join(error.messages), code)
    return error


def messages_in(detail: Any) -> Iterator[drf.ErrorDetail]:
    if isinstance(detail, str):
        yield drf.ErrorDetail(detail, getattr(detail, "code", None) or "error")
    else:
        for item in detail.values() if isinstance(detail, dict) else detail:
            yield from messages_in(item)
