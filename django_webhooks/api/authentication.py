"""API keys, beside whatever authentication the host has."""

from typing import Any

from django.contrib.auth.models import AnonymousUser
from django.utils.translation import gettext as _
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from django_webhooks import access
from django_webhooks.access.tokens import KEY_PREFIX


def key_in(request: Request) -> str | None:
    """None for any other bearer token, which is left to the host's classes."""
    scheme, _, token = request.headers.get("Authorization", "").strip().partition(" ")
    return token if scheme.lower() == "bearer" and token.strip().startswith(KEY_PREFIX) else None


class ApiKeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Request) -> tuple[AnonymousUser, access.Actor] | None:
        if (secret := key_in(request)) is None:
            return None
        if (actor := access.key_actor(secret)) is None:
            raise AuthenticationFailed(_("This API key is unknown, has expired or was revoked."))
        # The host's middleware sees this user too, and a key is no login to the host.
        return AnonymousUser(), actor

    def authenticate_header(self, request: Request) -> str:
        return 'Bearer error="invalid_token"' if key_in(request) else "Bearer"


class ApiKeyScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = ApiKeyAuthentication
    name = "webhooksApiKey"

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer", "description": f"An API key: `{KEY_PREFIX}…`."}
