"""Errors as `application/problem+json`."""

from django.http import JsonResponse
from rest_framework import status
from rest_framework.exceptions import APIException

MEDIA_TYPE = "application/problem+json"


class TooLarge(APIException):
    status_code = status.HTTP_413_REQUEST_ENTITY_TOO_LARGE


class Unavailable(APIException):
    status_code = status.HTTP_503_SERVICE_UNAVAILABLE


class TokenRefused(APIException):
    """`error` is the code that OAuth 2.0 libraries look for."""

    status_code = status.HTTP_401_UNAUTHORIZED

    def __init__(self, error: str, title: str) -> None:
        super().__init__(title)
        self.error = error


class TokenThrottled(TokenRefused):
    status_code = status.HTTP_429_TOO_MANY_REQUESTS  # type: ignore[assignment]

    def __init__(self, refusal: TokenRefused, wait: int) -> None:
        super().__init__(refusal.error, str(refusal.detail))
        self.wait = wait


def respond(problem: APIException, challenge: str) -> JsonResponse:
    members = {"title": str(problem.detail), "status": problem.status_code}
    if isinstance(problem, TokenRefused):
        members |= {"error": problem.error, "error_description": members["title"]}
    response = JsonResponse(members, status=problem.status_code, content_type=MEDIA_TYPE)
    if problem.status_code == status.HTTP_401_UNAUTHORIZED:
        response["WWW-Authenticate"] = challenge
    if isinstance(problem, TokenThrottled):
        response["Retry-After"] = problem.wait
    return response
