"""Errors as `application/problem+json`."""

from typing import TYPE_CHECKING

from django.http import JsonResponse
from django.utils import translation
from rest_framework import status
from rest_framework.exceptions import APIException

if TYPE_CHECKING:
    from django_stubs_ext import StrOrPromise

MEDIA_TYPE = "application/problem+json"


class Unavailable(APIException):
    status_code = status.HTTP_503_SERVICE_UNAVAILABLE


class TokenRefused(APIException):
    """`error` is the code that OAuth 2.0 libraries look for. `title` is a lazy text."""

    status_code = status.HTTP_401_UNAUTHORIZED

    def __init__(self, error: str, title: "StrOrPromise") -> None:
        super().__init__(title)
        self.error, self.title = error, title


class TokenThrottled(TokenRefused):
    status_code = status.HTTP_429_TOO_MANY_REQUESTS  # type: ignore[assignment]

    def __init__(self, refusal: TokenRefused, wait: int) -> None:
        super().__init__(refusal.error, refusal.title)
        self.wait = wait


def respond(problem: APIException, challenge: str) -> JsonResponse:
    members = {"title": str(problem.detail), "status": problem.status_code}
    if isinstance(problem, TokenRefused):
        # OAuth allows only ASCII here, and means it for the developer.
        with translation.override(None):
            members |= {"error": problem.error, "error_description": str(problem.title)}
    response = JsonResponse(members, status=problem.status_code, content_type=MEDIA_TYPE)
    if problem.status_code == status.HTTP_401_UNAUTHORIZED:
        response["WWW-Authenticate"] = challenge
    if isinstance(problem, TokenThrottled):
        response["Retry-After"] = problem.wait
    return response
