"""Links that open the portal in one browser, and the sessions that they start."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta

from django.core.exceptions import ImproperlyConfigured
from django.urls import NoReverseMatch, reverse
from django.views.decorators.debug import sensitive_variables

from django_webhooks.access import tokens
from django_webhooks.access.actors import Actor
from django_webhooks.access.audit import record
from django_webhooks.conf import conf
from django_webhooks.models import Action, PortalLink, Tenant, clock, database

LINK_LIFE = timedelta(days=1)
SESSION_LIFE = timedelta(hours=8)


@dataclass(frozen=True)
class PortalSession:
    tenant: Tenant
    expires_at: datetime
    secret: str = field(repr=False)


@sensitive_variables()
def url_of(token: str) -> str:
    # Browsers send a fragment to no server, so it reaches no log and no referrer.
    return f"{conf.base_url or ''}{_entrance()}#{token}"


@sensitive_variables()
def open_portal_link(token: str, browser: str = "", site_user_id: str = "") -> PortalSession | None:
    """Gives a session to just one browser, which gets the same one whenever it asks again.

    `browser` is a secret that only that browser knows. `site_user_id` is who is logged in at the
    site there, if anyone is.
    """
    found = PortalLink.objects.current().filter(token_hash=tokens.hash_of(token))
    link = found.select_related("tenant").first()
    actor = _actor_of(link) if link else None
    if link is None or actor is None:
        return None
    # Derived and not drawn, so that a browser that never got the first answer loses nothing.
    secret = "whs_" + tokens.hash_of(f"{token.strip()} {browser or tokens.new_token('')}")
    if link.opened_at is None:
        _start_session(actor, link, secret, site_user_id)
    opened = _link_of_session(secret, site_user_id)
    if opened is None or opened.expires_at is None:
        return None
    return PortalSession(link.tenant, opened.expires_at, secret)


@sensitive_variables()
def session_actor(secret: str, site_user_id: str = "") -> Actor | None:
    """None if the session is unknown, has ended or holds nothing now."""
    link = _link_of_session(secret, site_user_id)
    return _actor_of(link) if link else None


@sensitive_variables()
def close_portal_session(secret: str) -> None:
    close_session_by_hash(tokens.hash_of(secret))


def close_session_by_hash(session_hash: str) -> None:
    PortalLink.objects.filter(session_hash=session_hash).end()


@sensitive_variables()
def _start_session(actor: Actor, link: PortalLink, secret: str, site_user_id: str) -> None:
    """Of callers that come at once, only one changes the row."""
    now = clock.now()
    unopened = PortalLink.objects.current().filter(pk=link.pk, opened_at=None)
    with database.atomic():
        is_first = unopened.update(
            session_hash=tokens.hash_of(secret),
            site_user_id=site_user_id,
            opened_at=now,
            expires_at=min(now + SESSION_LIFE, link.not_after or now + SESSION_LIFE),
        )
        if is_first:
            record(actor, link.tenant, Action.OPENED_LINK, name=str(link))


@sensitive_variables()
def _link_of_session(secret: str, site_user_id: str) -> PortalLink | None:
    """Ends the session if the site's login is no longer the one under which it began."""
    link = PortalLink.objects.current().filter(session_hash=tokens.hash_of(secret)).first()
    if link and link.site_user_id != site_user_id:
        close_portal_session(secret)
        return None
    return link


def _actor_of(link: PortalLink) -> Actor | None:
    # An owner's session stands for a person, whose API keys must outlast the visit.
    return tokens.actor_of(link, "portal", link.not_after)


def _entrance() -> str:
    try:
        return reverse("django_webhooks_portal:enter")
    except NoReverseMatch:
        raise ImproperlyConfigured(
            'A portal link needs the portal: include "django_webhooks.portal.urls" in the URLconf.'
        ) from None
