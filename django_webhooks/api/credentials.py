"""API keys and portal links, which a tenant's owners manage."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from rest_framework.request import Request
from rest_framework.response import Response

from django_webhooks import access
from django_webhooks.access import verbs
from django_webhooks.access.roles import MANAGE_ACCESS
from django_webhooks.api import bodies, resources
from django_webhooks.api.base import Endpoints, operation
from django_webhooks.api.errors import Refusal
from django_webhooks.api.filters import TenantFilters
from django_webhooks.models import ApiKey, PortalLink

SAMPLES = {"Read only": {"name": "Trying the API", "role": "viewer"}}


class TokenEndpoints(Endpoints):
    title = "access"
    filterset_class = TenantFilters

    def make(self, verb: Any) -> Any:
        options = self.read_body()
        tenant = access.find_tenant(self.actor, options.pop("tenant", None))
        try:
            return verb(self.actor, tenant, expires=options.pop("expires_at", None), **options)
        except ValidationError as error:
            by_field = error.message_dict.items()
            raise ValidationError(
                {{"expires": "expires_at"}.get(k, k): v for k, v in by_field}
            ) from None


class ApiKeyEndpoints(TokenEndpoints):
    def get_queryset(self) -> QuerySet[ApiKey]:
        return self.actor.api_keys(self.to_see).select_related("tenant")

    @operation(MANAGE_ACCESS, returns=resources.WebhookApiKey)
    def list(self, request: Request, **path: str) -> Response:
        """List API keys."""
        return self.page()

    @operation(
        MANAGE_ACCESS,
        takes=bodies.WebhookNewToken,
        returns=resources.WebhookCreatedApiKey,
        status=201,
        samples=SAMPLES,
        unrepeated=("secret",),
    )
    def create(self, request: Request, **path: str) -> Response:
        """Create an API key.

        It gets no permission that the caller lacks, and expires no later than the caller's key.
        """
        made = self.make(verbs.create_api_key)
        self.tenant_id = made.key.tenant_id
        return Response({**resources.WebhookApiKey(made.key).data, "secret": made.secret}, 201)

    @operation(MANAGE_ACCESS, status=204)
    def destroy(self, request: Request, **path: str) -> Response:
        """Revoke an API key."""
        verbs.revoke_api_key(self.actor, self.get_object())
        return Response(status=204)


class PortalLinkEndpoints(TokenEndpoints):
    def get_queryset(self) -> QuerySet[PortalLink]:
        return self.actor.portal_links(self.to_see).select_related("tenant")

    @operation(MANAGE_ACCESS, returns=resources.WebhookPortalLink)
    def list(self, request: Request, **path: str) -> Response:
        """List the portal links that can be opened or have a session."""
        return self.page()

    @operation(
        MANAGE_ACCESS,
        takes=bodies.WebhookNewToken,
        returns=resources.WebhookCreatedPortalLink,
        status=201,
        samples=SAMPLES,
        unrepeated=("url",),
    )
    def create(self, request: Request, **path: str) -> Response:
        """Create a portal link.

        It opens the portal once, with no account. By default it expires in a day.
        """
        try:
            made = self.make(verbs.create_portal_link)
        except ImproperlyConfigured:
            raise Refusal(409, _("This site has no portal."), "no_portal") from None
        self.tenant_id = made.link.tenant_id
        url = request.build_absolute_uri(made.url)
        return Response({**resources.WebhookPortalLink(made.link).data, "url": url}, 201)

    @operation(MANAGE_ACCESS, status=204)
    def destroy(self, request: Request, **path: str) -> Response:
        """Revoke a portal link, and end its session."""
        verbs.revoke_portal_link(self.actor, self.get_object())
        return Response(status=204)
