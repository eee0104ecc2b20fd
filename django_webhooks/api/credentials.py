"""API keys and portal links, which a tenant's owners manage."""

from typing import Any

from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.serializers import CharField, IntegerField

from django_webhooks.access import verbs
from django_webhooks.access.choosing import find_tenant
from django_webhooks.access.roles import MANAGE_ACCESS
from django_webhooks.api.base import Endpoints, operation
from django_webhooks.api.bodies import WebhookOfTenant
from django_webhooks.api.errors import Refusal
from django_webhooks.api.fields import Instant, Moment, Word
from django_webhooks.api.resources import Resource
from django_webhooks.list_filters import TenantFilters
from django_webhooks.models import ActorKind, ApiKey, PortalLink, Role, database

SAMPLES = {"Read only": {"name": "Trying the API", "role": "viewer"}}


class WebhookNewToken(WebhookOfTenant):
    role = Word("WebhookRole", lambda: Role.values, required=False, help_text="At first, manager.")
    name = CharField(required=False, allow_blank=True, help_text="Who the history will show.")
    expires_at = Moment(required=False, allow_null=True)


class WebhookToken(Resource):
    id = IntegerField()
    tenant = CharField(source="tenant.key")
    name = CharField()
    role = Word("WebhookRole", lambda: Role.values)
    created_by = CharField(help_text="The name of the user, key or link that made it.")
    maker_kind = Word("WebhookActorKind", lambda: ActorKind.values)
    maker_id = IntegerField(allow_null=True, help_text="The key or link that made it, if one did.")
    created_at = Instant()
    expires_at = Instant(allow_null=True)


class WebhookApiKey(WebhookToken):
    hint = CharField(help_text="The secret's last characters.")
    last_used_at = Instant(allow_null=True, help_text="To within a minute.")


class WebhookCreatedApiKey(WebhookApiKey):
    secret = CharField(allow_null=True, help_text="Shown this once: null if the POST is repeated.")


class WebhookPortalLink(WebhookToken):
    opened_at = Instant(allow_null=True, help_text="From then on, `expires_at` is its session's.")


class WebhookCreatedPortalLink(WebhookPortalLink):
    url = CharField(allow_null=True, help_text="Shown this once: null if the POST is repeated.")


class TokenEndpoints(Endpoints):
    title = "access"
    filterset_class = TenantFilters

    def make(self, verb: Any) -> Any:
        options, errors = self.read_fields()
        # The verb runs even if a field was refused, to check the others, and is then rolled back.
        with database.atomic():
            try:
                tenant = find_tenant(self.actor, options.pop("tenant", None))
                made = verb(self.actor, tenant, expires=options.pop("expires_at", None), **options)
            except ValidationError as error:
                for name, messages in error.message_dict.items():
                    errors.setdefault("expires_at" if name == "expires" else name, messages)
            if errors:
                raise ValidationError(errors)
        return made


class ApiKeyEndpoints(TokenEndpoints):
    def get_queryset(self) -> QuerySet[ApiKey]:
        return self.actor.api_keys(self.to_see).select_related("tenant")

    @operation(MANAGE_ACCESS, returns=WebhookApiKey)
    def list(self, request: Request, **path: str) -> Response:
        """List API keys."""
        return self.page()

    @operation(
        MANAGE_ACCESS,
        takes=WebhookNewToken,
        returns=WebhookCreatedApiKey,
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
        return Response({**WebhookApiKey(made.key).data, "secret": made.secret}, 201)

    @operation(MANAGE_ACCESS, status=204)
    def destroy(self, request: Request, **path: str) -> Response:
        """Revoke an API key.

        The keys and links that were made through it are revoked too.
        """
        verbs.revoke_api_key(self.actor, self.get_object())
        return Response(status=204)


class PortalLinkEndpoints(TokenEndpoints):
    def get_queryset(self) -> QuerySet[PortalLink]:
        return self.actor.portal_links(self.to_see).select_related("tenant")

    @operation(MANAGE_ACCESS, returns=WebhookPortalLink)
    def list(self, request: Request, **path: str) -> Response:
        """List portal links.

        One that has expired stays for as long as a key or link that was made through it does.
        """
        return self.page()

    @operation(
        MANAGE_ACCESS,
        takes=WebhookNewToken,
        returns=WebhookCreatedPortalLink,
        status=201,
        samples=SAMPLES,
        unrepeated=("url",),
    )
    def create(self, request: Request, **path: str) -> Response:
        """Create a portal link.

        It opens the portal once, with no account. By default it expires in a day. It never holds
        more than the caller holds at that moment.
        """
        try:
            made = self.make(verbs.create_portal_link)
        except ImproperlyConfigured:
            raise Refusal(409, _("This site has no portal."), "no_portal") from None
        self.tenant_id = made.link.tenant_id
        url = request.build_absolute_uri(made.url)
        return Response({**WebhookPortalLink(made.link).data, "url": url}, 201)

    @operation(MANAGE_ACCESS, status=204)
    def destroy(self, request: Request, **path: str) -> Response:
        """Revoke a portal link, and end its session.

        The keys and links that were made through it are revoked too.
        """
        verbs.revoke_portal_link(self.actor, self.get_object())
        return Response(status=204)
