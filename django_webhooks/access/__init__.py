"""Who is acting, what they may do in which tenant, and the record of what they did."""

from django_webhooks.access.actors import Actor
from django_webhooks.access.api_keys import key_actor
from django_webhooks.access.choosing import find_tenant, tenant_choices
from django_webhooks.access.members import known_to
from django_webhooks.access.portal_links import (
    close_portal_session,
    open_portal_link,
    session_actor,
)
from django_webhooks.access.roles import ROLE_DESCRIPTIONS, ROLES
from django_webhooks.access.site import (
    create_api_key,
    expire_portal_links,
    grant,
    portal_url,
    revoke,
    revoke_api_key,
    revoke_portal_links,
)
from django_webhooks.access.users import user_actor
from django_webhooks.tenants.members import memberships_of

__all__ = [
    "ROLES",
    "ROLE_DESCRIPTIONS",
    "Actor",
    "close_portal_session",
    "create_api_key",
    "expire_portal_links",
    "find_tenant",
    "grant",
    "key_actor",
    "known_to",
    "memberships_of",
    "open_portal_link",
    "portal_url",
    "revoke",
    "revoke_api_key",
    "revoke_portal_links",
    "session_actor",
    "tenant_choices",
    "user_actor",
]
