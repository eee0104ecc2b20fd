"""The portal's sections."""

from typing import NamedTuple

from django.utils.translation import gettext as _

from django_webhooks.models import Tenant
from django_webhooks.panel.mount import Link, Mount

# Paths on a grid of 24 by 24, drawn as strokes.
ICONS = {
    "subscription_changelist": "M9 3v5M15 3v5M6 8h12v4a6 6 0 0 1-12 0zM12 18v3",
    "delivery_changelist": "M21 3 3 10l7 4 4 7zM21 3 10 14",
    "event_changelist": "M9 6h12M9 12h12M9 18h12M3 6h2M3 12h2M3 18h2",
    "catalog": "M12 6C10 4 6 4 3 5v14c3-1 7-1 9 1 2-2 6-2 9-1V5c-3-1-7-1-9 1zv14",
    "tenant_change": "M8 8a4 4 0 1 0 8 0 4 4 0 0 0-8 0M4 21c1-8 15-8 16 0",
    "tenant_keys": "M3 16a4.5 4.5 0 1 0 9 0 4.5 4.5 0 0 0-9 0M11 13l9-9M17 7l3 3",
    "tenant_links": "M9 15l6-6M11 6l1-1a5 5 0 0 1 7 7l-1 1M13 18l-1 1a5 5 0 0 1-7-7l1-1",
    "tenant_history": "M3 12a9 9 0 1 0 18 0 9 9 0 0 0-18 0M12 7v5l3 2",
}


class Section(NamedTuple):
    label: str
    url: str
    icon: str
    is_current: bool


def sections(mount: Mount, tenant: Tenant) -> list[Section]:
    pages = {
        "subscription_changelist": (_("Subscriptions"), mount.can("view_subscription")),
        "delivery_changelist": (_("Deliveries"), mount.can("view_delivery")),
        "event_changelist": (_("Events"), mount.can("view_event")),
        "catalog": (_("Event catalogue"), True),
    }
    links = {name: Link(label, mount.url(name)) for name, (label, shown) in pages.items() if shown}
    links |= mount.tenant_links(tenant)
    within = [link.url for link in links.values() if mount.request.path.startswith(link.url)]
    current = max(within, key=len, default="")
    return [Section(it.label, it.url, ICONS[name], it.url == current) for name, it in links.items()]
