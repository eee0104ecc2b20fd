"""Polling tokens as DRF authentication, for these views and the host's own."""

from collections.abc import Iterable
from dataclasses import dataclass

from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables
from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import BaseAuthentication
from rest_framework.exceptions import AuthenticationFailed
from rest_framework.request import Request

from django_webhooks.models import Subscription
from django_webhooks.polling import tokens


@dataclass(frozen=True)
class PollingClient:
    """The `request.user` of a polling token: authenticated, but with no permission at all."""

    # DRF's throttles count by it. It is not a number, so it cannot equal a user's key.
    pk: str

    is_authenticated = True
    is_active = True
    is_anonymous = False
    is_staff = False
    is_superuser = False

    def __str__(self) -> str:
        return self.pk

    def get_username(self) -> str:
        return self.pk

    def has_perm(self, perm: str, obj: object = None) -> bool:
        return False

    def has_perms(self, perm_list: Iterable[str], obj: object = None) -> bool:
        # Even for an empty list, which is what DjangoModelPermissions asks of a GET.
        return False

    def has_module_perms(self, app_label: str) -> bool:
        return False


class PollingAuthentication(BaseAuthentication):
    """Sets `request.auth` to the token's subscription. Filter what you serve by its `tenant`."""

    @sensitive_variables()
    def authenticate(self, request: Request) -> tuple[PollingClient, Subscription] | None:
        token = authorization(request, "bearer")
        if not token.startswith(tokens.PREFIX):
            return None
        subscription = tokens.owner_of(token)
        if subscription is None:
            raise AuthenticationFailed(_("The token is invalid or has expired. Get a new one."))
        return PollingClient(f"polling:{subscription.client_id}"), subscription

    def authenticate_header(self, request: Request) -> str:
        # RFC 6750: only a request that had a token is told that it is invalid.
        error = ', error="invalid_token"' if authorization(request, "bearer") else ""
        return f'Bearer realm="polling"{error}'


class PollingScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = PollingAuthentication
    name = "pollingToken"

    def get_security_definition(self, auto_schema: object) -> dict[str, str]:
        return {
            "type": "http",
            "scheme": "bearer",
            "description": "The `access_token` that `oauth/token` gives for client credentials.",
        }


def authorization(request: Request, scheme: str) -> str:
    """What follows this scheme in the Authorization header, or nothing."""
    given, _space, value = request.headers.get("Authorization", "").strip().partition(" ")
    return value.strip() if given.lower() == scheme else ""
