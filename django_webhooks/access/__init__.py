"""Who is acting, what they may do in which tenant, and the record of what they did.

The functions here are for the host's own code: they act as the site, and take a tenant as the host
knows one.
"""

from datetime import datetime, timedelta
from typing import Any

from django.views.decorators.debug import sensitive_variables

from django_webhooks.access import verbs
from django_webhooks.access.actors import SITE, Actor
from django_webhooks.access.portal_links import (
    LINK_LIFE,
    close_portal_session,
    open_portal_link,
    session_actor,
)
from django_webhooks.access.roles import ROLES
from django_webhooks.access.tokens import key_actor
from django_webhooks.access.users import user_actor
from django_webhooks.models import ApiKey, PortalLink, Tenant
from django_webhooks.models.tenant import TenantQuerySet
from django_webhooks.tenants import TenantLike
from django_webhooks.tenants.keys import unsaved

__all__ = [
    "ROLES",
    "Actor",
    "close_portal_session",
    "create_api_key",
    "expire_portal_links",
    "grant",
    "key_actor",
    "open_portal_link",
    "portal_url",
    "revoke",
    "revoke_api_key",
    "revoke_portal_links",
    "session_actor",
    "user_actor",
]


def grant(
    user: Any, tenant: TenantLike | None, role: str = "manager", staff: bool = False
) -> Tenant:
    """Gives the user this role in this tenant alone. `staff` also opens the admin."""
    return verbs.grant(SITE, user, _row(tenant), role, staff)


def revoke(user: Any, tenant: TenantLike | None) -> None:
    """Takes the user out of the tenant. Their warnings go to a member who remains."""
    for row in _stored(tenant):
        verbs.remove_member(SITE, user, row)


@sensitive_variables()
def create_api_key(
    tenant: TenantLike | None,
    role: str = "manager",
    name: str = "",
    expires: datetime | timedelta | None = None,
) -> verbs.CreatedKey:
    """The result's `secret` is sent as `Authorization: Bearer`, and cannot be read again."""
    return verbs.create_api_key(SITE, _row(tenant), role, name, expires)


def revoke_api_key(key: ApiKey) -> None:
    """Also revokes all that was made through it."""
    verbs.revoke_api_key(SITE, key)


@sensitive_variables()
def portal_url(
    tenant: TenantLike | None,
    role: str = "manager",
    name: str = "",
    expires: datetime | timedelta = LINK_LIFE,
) -> str:
    """A link that opens the portal in one browser, with no account. `name` is who acts there."""
    return verbs.create_portal_link(SITE, _row(tenant), role, name, expires).url


def revoke_portal_links(tenant: TenantLike | None, name: str | None = None) -> None:
    """Revokes all the tenant's links, or those of this name, and all that was made through them."""
    for link in _links(tenant, name):
        verbs.revoke_portal_link(SITE, link)


def expire_portal_links(tenant: TenantLike | None, name: str | None = None) -> None:
    """Ends the same links and their sessions, and leaves alone what was made through them."""
    PortalLink.objects.filter(pk__in=[link.pk for link in _links(tenant, name)]).end()


def _links(tenant: TenantLike | None, name: str | None) -> list[PortalLink]:
    links = PortalLink.objects.revocable().filter(tenant__in=_stored(tenant))
    return [link for link in links if name is None or link.name == " ".join(name.split())]


def _row(tenant: TenantLike | None) -> Tenant:
    """A saved row stands for itself, since its key may have passed to another tenant."""
    return tenant if isinstance(tenant, Tenant) and tenant.pk else unsaved(tenant)


def _stored(tenant: TenantLike | None) -> TenantQuerySet:
    row = _row(tenant)
    return Tenant.objects.filter(pk=row.pk) if row.pk else Tenant.objects.with_keys(row.key)
