"""The panel. It is on Django's default admin site, and `register` puts it on another."""

from django.contrib import admin

from django_webhooks.admin.links import DeliveriesLinkMixin
from django_webhooks.admin.model_admins import (
    DeliveryAdmin,
    EventAdmin,
    SubscriptionAdmin,
    TenantAdmin,
)
from django_webhooks.models import Delivery, Event, Subscription, Tenant

__all__ = [
    "DeliveriesLinkMixin",
    "DeliveryAdmin",
    "EventAdmin",
    "SubscriptionAdmin",
    "TenantAdmin",
    "register",
]


def register(site: admin.AdminSite) -> None:
    site.register(Subscription, SubscriptionAdmin)
    site.register(Delivery, DeliveryAdmin)
    site.register(Event, EventAdmin)
    site.register(Tenant, TenantAdmin)


register(admin.site)
