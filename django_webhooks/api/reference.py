"""What an integrator looks up before subscribing."""

from django.db.models import QuerySet
from rest_framework.request import Request
from rest_framework.response import Response

from django_webhooks import registry, tenants
from django_webhooks.api import resources
from django_webhooks.api.base import Endpoints, operation
from django_webhooks.catalog.schemas import data_schema, example_data
from django_webhooks.conf import conf
from django_webhooks.models import Tenant


class TenantEndpoints(Endpoints):
    title = "reference"

    def get_queryset(self) -> QuerySet[Tenant]:
        return tenants.choices_for(self.request.user)

    @operation("view_subscription", returns=resources.WebhookTenant)
    def list(self, request: Request, **path: str) -> Response:
        """List the tenants that the caller manages."""
        return self.page()


class EventTypeEndpoints(Endpoints):
    title = "reference"
    filter_backends = ()
    pagination_class = None

    @operation("view_subscription", returns=resources.WebhookEventType)
    def list(self, request: Request, **path: str) -> Response:
        """List the event types on offer."""
        on_offer = [
            {
                "name": type_.name,
                "description": type_.label,
                "profiles": profiles,
                "schema": data_schema(type_),
                "example": example_data(type_),
            }
            for type_ in registry.declarations.values()
            if (profiles := [name for name in conf.profiles if type_.is_carried_by(name)])
        ]
        return Response(self.get_serializer(on_offer, many=True).data)


class SourceAddressEndpoints(Endpoints):
    title = "reference"

    @operation("view_subscription", returns=resources.WebhookSourceAddresses)
    def retrieve(self, request: Request, **path: str) -> Response:
        """Read the addresses that webhooks come from, for an allowlist."""
        return self.answer({"addresses": conf.source_ips})
