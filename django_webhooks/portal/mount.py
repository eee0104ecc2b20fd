"""Shows the panel's pages in the portal, one tenant at a time."""

from contextlib import suppress
from typing import Any

from django.core import signing
from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse

from django_webhooks import access, tenants
from django_webhooks.access.members import email_of
from django_webhooks.access.tokens import hash_of
from django_webhooks.models import Role, Tenant
from django_webhooks.panel.mount import Mount
from django_webhooks.panel.pages import Can, parse_key
from django_webhooks.portal import security
from django_webhooks.portal.brand import brand
from django_webhooks.portal.logins import MARK_COOKIE, site_user
from django_webhooks.portal.navigation import sections

SESSION_COOKIE = "webhooks_session"
TENANT_COOKIE = "webhooks_tenant"
NOTICE_COOKIE = "webhooks_notices"
MAX_TENANTS_IN_MENU = 10
MAX_NOTICES, MAX_NOTICE_LENGTH = 3, 400


def frame_context(request: HttpRequest) -> dict[str, Any]:
    return {"brand": brand(), "is_framed": request.headers.get("Sec-Fetch-Dest") == "iframe"}


def keep_session(request: HttpRequest, response: HttpResponseBase, secret: str) -> None:
    """Gives the browser a link's session. An empty secret takes it away."""
    security.set_cookie(request, response, SESSION_COOKIE, secret)
    security.set_cookie(request, response, MARK_COOKIE, secret and hash_of(secret), whole_site=True)


class PortalMount(Mount):
    """Keeps its state in cookies of its own: the host's session does not reach every frame."""

    frame = "django_webhooks/portal/frame.html"

    def __init__(self, request: HttpRequest, actor: access.Actor, session: str = "") -> None:
        """`session` is the secret of a link's session, and empty for a member."""
        super().__init__(request, actor)
        self.session = session
        own = actor.tenants()
        self.tenants = list(own.order_by("name", "pk")[: MAX_TENANTS_IN_MENU + 1])
        last = parse_key(Tenant, request.COOKIES.get(TENANT_COOKIE, ""))
        self.tenant = next(iter(self.tenants), None)
        if last and self.tenants[1:]:
            self.tenant = own.filter(pk=last).first() or self.tenant
        self.notices: list[list[str]] = []
        with suppress(KeyError, signing.BadSignature):
            self.notices = signing.loads(request.COOKIES[NOTICE_COOKIE], salt=NOTICE_COOKIE)

    def url(self, name: str, *args: Any) -> str:
        return reverse(f"django_webhooks_portal:{name}", args=args)

    def guide_url(self, profile: str) -> str:
        return self.url("guide", profile)

    def say(self, level: str, message: str) -> None:
        self.notices = [*self.notices, [level, message[:MAX_NOTICE_LENGTH]]][-MAX_NOTICES:]

    def focus(self, tenant: Tenant) -> None:
        self.tenant = tenant

    def context(self) -> dict[str, Any]:
        assert self.tenant
        others = [tenant for tenant in self.tenants if tenant != self.tenant]
        tenants.with_current_names([self.tenant, *others])
        notices, self.notices = self.notices, []
        token = {"csrf_token": security.form_token(self.session)} if self.session else {}
        return {
            **frame_context(self.request),
            **token,
            "notices": notices,
            "set_aside_login": self._set_aside_login(),
            "other_tenants": others[:MAX_TENANTS_IN_MENU],
            "has_more_tenants": len(self.tenants) > MAX_TENANTS_IN_MENU,
            "role": Role(role).label if (role := self.actor.role(self.tenant)) else "",
            "sections": sections(self, self.tenant),
            "can": Can(self, self.tenant),
            "mount": self,
        }

    def save(self, response: HttpResponseBase) -> None:
        values = {
            NOTICE_COOKIE: signing.dumps(self.notices, salt=NOTICE_COOKIE, compress=True)
            if self.notices
            else "",
            TENANT_COOKIE: str(self.tenant.pk) if self.tenant and self.tenants[1:] else "",
        }
        for name, value in values.items():
            if value != self.request.COOKIES.get(name, ""):
                security.set_cookie(self.request, response, name, value)
        if self.session and MARK_COOKIE not in self.request.COOKIES:
            keep_session(self.request, response, self.session)

    def _set_aside_login(self) -> str:
        """The user in whose place a link acts, unless the link bears their own name."""
        user = site_user(self.request)
        if not self.session or user is None:
            return ""
        name = str(user.get_username())
        return "" if self.actor.name in (name, email_of(user)) else name
