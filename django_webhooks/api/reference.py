"""What an integrator looks up before subscribing."""

import json

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.urls import NoReverseMatch, reverse
from rest_framework.decorators import action
from rest_framework.exceptions import NotFound
from rest_framework.request import Request
from rest_framework.response import Response

from django_webhooks import registry, subscriptions, tenants
from django_webhooks.access.choosing import find_tenant
from django_webhooks.api import bodies, resources
from django_webhooks.api.base import Endpoints, operation
from django_webhooks.catalog import schemas
from django_webhooks.conf import conf
from django_webhooks.events import versions
from django_webhooks.models import Tenant
from django_webhooks.subscriptions.profiles import clean_profile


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

    def offered_profiles(self, key: str | None) -> list[str]:
        """To the tenant named or the caller's only one. Otherwise all that carry an event type."""
        if key is None and len(self.actor.rights or ()) != 1:
            return [name for name in conf.profiles if registry.carried_by(name)]
        return subscriptions.profiles_for(find_tenant(self.actor, key))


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
            for name in self.offered_profiles(self.read_body().get("tenant"))
        ]
        return Response(self.get_serializer(on_offer, many=True).data)


class EventTypeEndpoints(OfferEndpoints):
    id_type = str

    @operation(
        "view_subscription", takes=bodies.WebhookOfVersion, returns=resources.WebhookEventType
    )
    def list(self, request: Request, **path: str) -> Response:
        """List the event types on offer."""
        asked = self.read_body()
        offered, pins = self.offered_profiles(asked.get("tenant")), _pins(asked.get("version"))
        on_offer = [
            {
                "name": type_.name,
                "description": type_.label,
                "profiles": profiles,
                "versions": type_.versions,
                "schema": schemas.data_schema(type_, pins.get(type_.name)),
                "example": schemas.example_data(type_, pins.get(type_.name)),
            }
            for type_ in registry.declarations.values()
            if (profiles := [name for name in offered if type_.is_carried_by(name)])
        ]
        return Response(self.get_serializer(on_offer, many=True).data)

    @action(detail=True)
    @operation(
        "view_subscription", takes=bodies.WebhookOfProfile, returns={"type": "array", "items": {}}
    )
    def samples(self, request: Request, id: str) -> Response:
        """List sample payloads of an event type.

        Each is a whole body, as a subscription of this profile and version receives it.
        """
        asked, type_ = self.read_body(), registry.find(id)
        offered = self.offered_profiles(asked.get("tenant"))
        if not type_ or not (carriers := [name for name in offered if type_.is_carried_by(name)]):
            raise NotFound
        try:
            profile = conf.profiles[clean_profile(asked.get("profile"), carriers)]
        except ValidationError as error:
            raise ValidationError({"profile": error}) from None
        data = schemas.example_data(type_, _pins(asked.get("version")).get(type_.name))
        body = profile.body(schemas.example_message(type_.name, data), schemas.SENT_AT)
        try:
            return Response([json.loads(body)])
        except ValueError:  # A host's profile may send XML or a form.
            return Response([body.decode(errors="replace")])


def _pins(version: str | None) -> dict[str, str]:
    """The version of each type that a subscription to this version gets."""
    try:
        return versions.pin(version)[1] or {}
    except ValidationError as error:
        raise ValidationError({"version": error}) from None


class SourceAddressEndpoints(Endpoints):
    title = "reference"

    @operation("view_subscription", returns=resources.WebhookSourceAddresses)
    def retrieve(self, request: Request, **path: str) -> Response:
        """Read the addresses that webhooks come from, for an allowlist."""
        return self.answer({"addresses": conf.source_ips})
