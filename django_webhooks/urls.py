"""The routes of the management API."""

from django.urls import path
from rest_framework.routers import SimpleRouter

from django_webhooks.api import credentials, document, events, reference, subscriptions, traffic

router = SimpleRouter()
router.register("subscriptions", subscriptions.SubscriptionEndpoints, "subscription")
router.register("events", events.EventEndpoints, "event")
router.register("deliveries", traffic.DeliveryEndpoints, "delivery")
router.register("attempts", traffic.AttemptEndpoints, "attempt")
router.register("resends", traffic.ResendEndpoints, "resend")
router.register("history", traffic.HistoryEndpoints, "history")
router.register("api-keys", credentials.ApiKeyEndpoints, "api-key")
router.register("portal-links", credentials.PortalLinkEndpoints, "portal-link")
router.register("profiles", reference.ProfileEndpoints, "profile")
router.register("tenants", reference.TenantEndpoints, "tenant")
router.register("event-types", reference.EventTypeEndpoints, "event-type")

app_name = "django_webhooks_api"
urlpatterns = [
    *router.urls,
    path(
        "source-addresses/",
        reference.SourceAddressEndpoints.as_view({"get": "retrieve"}, basename="source-addresses"),
        name="source-addresses",
    ),
    path("schema/", document.DocumentEndpoints.as_view({"get": "retrieve"}), name="schema"),
]
