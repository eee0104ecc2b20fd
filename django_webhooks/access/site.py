"""The verbs as the host's own code calls them: with no actor, and a tenant as it knows one."""

from datetime import datetime, timedelta
from typing import Any

from django.views.decorators.debug import sensitive_variables

from django_webhooks.access import verbs
from django_webhooks.access.actors import SITE
from django_webhooks.access.api_keys import CreatedKey
from django_webhooks.access.portal_links import LINK_LIFE
from django_webhooks.models import ApiKey, PortalLink, Tenant
from django_webhooks.tenants import TenantLike, key_of
from django_webhooks.tenants.keys import unsaved


def grant(
    user: Any, tenant: TenantLike | None, role: str = "manager", staff: bool = True
) -> Tenant:
    """Gives the user this role in this tenant alone. Without `staff`, the admin stays closed."""
    return verbs.grant(SITE, user, unsaved(tenant), role, staff)


def revoke(user: Any, tenant: TenantLike | None) -> None:
    """Takes the user out of the tenant. Their warnings go to a member who remains."""
    for row in Tenant.objects.with_keys(key_of(tenant)):
        verbs.remove_member(SITE, user, row)


@sensitive_variables()
def create_api_key(
    tenant: TenantLike | None,
    role: str = "manager",
    name: str = "",
    expires: datetime | timedelta | None = None,
) -> CreatedKey:
    """The result's `secret` is sent as `Authorization: Bearer`, and cannot be read again."""
    return verbs.create_api_key(SITE, unsaved(tenant), role, name, expires)


def revoke_api_key(key: ApiKey) -> None:
    verbs.revoke_api_key(SITE, key)


@sensitive_variables()
def portal_url(
    tenant: TenantLike | None,
    role: str = "manager",
    name: str = "",
    expires: datetime | timedelta = LINK_LIFE,
) -> str:
    """A link that opens the portal once, with no account. `name` is who the history will show."""
    return verbs.create_portal_link(SITE, unsaved(tenant), role, name, expires).url


def revoke_portal_links(tenant: TenantLike | None, name: str | None = None) -> None:
    """Ends the tenant's links and their sessions: all, or those made with this name."""
    for link in PortalLink.objects.current().filter(
        tenant__in=Tenant.objects.with_keys(key_of(tenant))
    ):
        if name is None or link.name == " ".join(name.split()):
            verbs.revoke_portal_link(SITE, link)
