"""Links that open the portal once, and the sessions that they start."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.core.exceptions import ImproperlyConfigured
from django.urls import NoReverseMatch, reverse
from django.views.decorators.debug import sensitive_variables

from django_webhooks import tenants
from django_webhooks.access import tokens
from django_webhooks.access.actors import Actor
from django_webhooks.access.audit import record
from django_webhooks.access.roles import MANAGE_ACCESS
from django_webhooks.conf import conf
from django_webhooks.models import Action, ActorKind, PortalLink, Tenant, clock, database

LINK_LIFE = timedelta(days=1)
SESSION_LIFE = timedelta(hours=8)


@dataclass(frozen=True)
class CreatedLink:
    link: PortalLink
    url: str = field(repr=False)


@dataclass(frozen=True)
class PortalSession:
    tenant: Tenant
    expires_at: datetime
    secret: str = field(repr=False)


@sensitive_variables()
def create_portal_link(
    actor: Actor,
    tenant: Tenant,
    role: str = "manager",
    name: str = "",
    expires: tokens.Expiry = None,
) -> CreatedLink:
    columns = tokens.columns(actor, tenant, role, name, LINK_LIFE if expires is None else expires)
    token = tokens.new_token("whl_")
    # Browsers send a fragment to no server, so it reaches no log and no referrer.
    url = f"{conf.base_url or ''}{_entrance()}#{token}"
    with database.atomic():
        row = tenants.lock(tenant)
        PortalLink.objects.filter(tenant=row, expires_at__lte=clock.now()).delete()
        link = PortalLink.objects.create(
            tenant=row, token_hash=tokens.hash_of(token), not_after=actor.expires_at, **columns
        )
        record(actor, row, Action.CREATED_LINK, name=str(link), role=link.role)
    return CreatedLink(link, url)


def revoke_portal_link(actor: Actor, link: PortalLink) -> None:
    """Also ends the session that it started."""
    actor.require(MANAGE_ACCESS, link.tenant_id)
    with database.atomic():
        if PortalLink.objects.filter(pk=link.pk).delete()[0]:
            record(actor, link.tenant, Action.REVOKED_LINK, name=str(link))


@sensitive_variables()
def open_portal_link(token: str) -> PortalSession | None:
    """Gives a session to just one caller, however many come at once."""
    unopened = PortalLink.objects.current().filter(token_hash=tokens.hash_of(token), opened_at=None)
    link = unopened.select_related("tenant").first()
    if link is None:
        return None
    now, secret = clock.now(), tokens.new_token("whs_")
    ends = min(now + SESSION_LIFE, link.not_after or now + SESSION_LIFE)
    with database.atomic():
        if not unopened.update(token_hash=tokens.hash_of(secret), opened_at=now, expires_at=ends):
            return None
        record(_actor_of(link), link.tenant, Action.OPENED_LINK, name=str(link))
    return PortalSession(link.tenant, ends, secret)


@sensitive_variables()
def session_actor(secret: str) -> Actor | None:
    """None if the session is unknown, expired or revoked."""
    opened = PortalLink.objects.current().exclude(opened_at=None)
    link = opened.filter(token_hash=tokens.hash_of(secret)).first()
    return _actor_of(link) if link else None


@sensitive_variables()
def close_portal_session(secret: str) -> None:
    PortalLink.objects.filter(token_hash=tokens.hash_of(secret)).delete()


def _actor_of(link: PortalLink) -> Actor:
    # An owner's session stands for a person, whose API keys must outlast the visit.
    return tokens.actor_of(link, ActorKind.PORTAL_LINK, "portal", link.not_after)


def _entrance() -> str:
    try:
        return reverse("django_webhooks_portal:enter")
    except NoReverseMatch:
        raise ImproperlyConfigured(
            'A portal link needs the portal: include "django_webhooks.portal.urls" in the URLconf.'
        ) from None
