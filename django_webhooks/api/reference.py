"""What an integrator looks up before subscribing."""

from django.db.models import QuerySet
from django.urls import NoReverseMatch, reverse
from rest_framework.request import Request
from rest_framework.response import Response

from django_webhooks import access, registry, subscriptions, tenants
from django_webhooks.api import bodies, resources
from django_webhooks.api.base import Endpoints, operation
from django_webhooks.catalog.schemas import data_schema, example_data
from django_webhooks.conf import conf
from django_webhooks.models import Tenant


def guide_path(profile: str, urlconf: str | None = None) -> str | None:
    """None if the host does not serve the generated guides."""
    try:
        return reverse("django_webhooks_catalog:page", urlconf, args=[profile])
    except NoReverseMatch:
        return None


class TenantEndpoints(Endpoints):
    title = "reference"

    def get_queryset(self) -> QuerySet[Tenant]:
        return self.actor.tenants(self.to_see)

    @operation("view_subscription", returns=resources.WebhookTenant)
    def list(self, request: Request, **path: str) -> Response:
        """List the caller's tenants."""
        return self.page(tenants.with_current_names)


class OfferEndpoints(Endpoints):
    title = "reference"
    filter_backends = ()
    pagination_class = None

    def offered_profiles(self) -> list[str]:
        """To the tenant named or the caller's only one. Otherwise all that carry an event type."""
        key = self.read_body().get("tenant")
        own = list(self.actor.tenants()[:2]) if not self.actor.is_superuser else []
        if key is None and len(own) != 1:
            return [name for name in conf.profiles if registry.carried_by(name)]
        return subscriptions.profiles_for(access.find_tenant(self.actor, key))


class ProfileEndpoints(OfferEndpoints):
    @operation(
        "view_subscription", takes=bodies.WebhookOfTenant, returns=resources.WebhookProfileInfo
    )
    def list(self, request: Request, **path: str) -> Response:
        """List the profiles on offer.

        The first is the default for a new subscription.
        """
        on_offer = [
            {
                "name": name,
                "label": conf.profiles[name].label or name,
                "description": conf.profiles[name].description,
                "polling": conf.profiles[name].polling,
                "guide": (guide := guide_path(name)) and request.build_absolute_uri(guide),
            }
            for name in self.offered_profiles()
        ]
        return Response(self.get_serializer(on_offer, many=True).data)


class EventTypeEndpoints(OfferEndpoints):
    @operation(
        "view_subscription", takes=bodies.WebhookOfTenant, returns=resources.WebhookEventType
    )
    def list(self, request: Request, **path: str) -> Response:
        """List the event types on offer."""
        offered = self.offered_profiles()
        on_offer = [
            {
                "name": type_.name,
                "description": type_.label,
                "profiles": profiles,
                "schema": data_schema(type_),
                "example": example_data(type_),
            }
            for type_ in registry.declarations.values()
            if (profiles := [name for name in offered if type_.is_carried_by(name)])
        ]
        return Response(self.get_serializer(on_offer, many=True).data)


class SourceAddressEndpoints(Endpoints):
    title = "reference"

    @operation("view_subscription", returns=resources.WebhookSourceAddresses)
    def retrieve(self, request: Request, **path: str) -> Response:
        """Read the addresses that webhooks come from, for an allowlist."""
        return self.answer({"addresses": conf.source_ips})
