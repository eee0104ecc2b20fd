"""What the pages need from the site that shows them."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar, NamedTuple

from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.utils.translation import gettext as _
from django.views import View

from django_webhooks.access import Actor
from django_webhooks.models import Tenant
from django_webhooks.templatetags.webhooks_panel import optional_url

# Not a role's permission: a member reads a tenant's data, so only superusers choose them.
MANAGE_MEMBERS = "manage_members"


def holds(actor: Actor, permission: str, tenant: Tenant | None = None) -> bool:
    return actor.is_superuser if permission == MANAGE_MEMBERS else actor.can(permission, tenant)


class Link(NamedTuple):
    label: Any
    url: str
    is_current: bool = False


class Mount(ABC):
    """Made for each request."""

    # The template round every page. It has the blocks `extrastyle` and `content`.
    frame: ClassVar[str]
    # If set, lists show this tenant alone.
    tenant: Tenant | None = None

    def __init__(self, request: HttpRequest, actor: Actor) -> None:
        self.request, self.actor = request, actor

    @abstractmethod
    def url(self, name: str, *args: Any) -> str:
        """`name` is a key of `routes.ROUTES`."""

    @abstractmethod
    def say(self, level: str, message: str) -> None:
        """Shows a "success", "warning" or "error" on the next page."""

    @abstractmethod
    def context(self) -> dict[str, Any]:
        """What `frame` needs."""

    def allows(self, permission: str) -> bool:
        """Lets a site withhold what the actor's role would allow."""
        return True

    def can(self, permission: str, tenant: Tenant | None = None) -> bool:
        return holds(self.actor, permission, tenant or self.tenant) and self.allows(permission)

    def focus(self, tenant: Tenant) -> None:  # noqa: B027
        """Called when the page is about this tenant."""

    def guide_url(self, profile: str) -> str:
        """Empty unless the site serves the generated guide."""
        return optional_url("django_webhooks_catalog:page", profile)

    def tenant_links(self, tenant: Tenant) -> dict[str, Link]:
        """The tenant's own pages that the actor may open, by route."""
        has_portal = bool(optional_url("django_webhooks_portal:enter"))
        manages = self.can("manage_access", tenant)
        pages = {
            "tenant_change": (_("Members"), self.can(MANAGE_MEMBERS, tenant)),
            "tenant_keys": (_("API keys"), manages),
            "tenant_links": (_("Portal links"), manages and has_portal),
            "tenant_history": (_("Audit log"), self.can("view_subscription", tenant)),
        }
        return {
            name: Link(label, self.url(name, tenant.pk))
            for name, (label, is_offered) in pages.items()
            if is_offered
        }

    def serve(self, page: type[View], **kwargs: Any) -> HttpResponseBase:
        return page.as_view()(self.request, mount=self, **kwargs)

    def run_action(self, name: str, page: type[View], rows: QuerySet[Any]) -> HttpResponseBase:
        """Runs a list's action on the selected rows."""
        return self.serve(page, queryset=rows)
