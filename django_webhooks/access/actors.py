"""Whoever acts, what they may do in which tenant, and the rows that they may see."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, NamedTuple

from django.core.exceptions import PermissionDenied
from django.utils.translation import gettext as _

from django_webhooks import event_log, registry
from django_webhooks.access.roles import MANAGE_ACCESS, permissions_of
from django_webhooks.models import (
    ActorKind,
    ApiKey,
    Attempt,
    AuditEntry,
    BulkResend,
    Delivery,
    Event,
    PortalLink,
    Role,
    Subscription,
    Tenant,
)
from django_webhooks.models.base import PrimaryQuerySet, TimelineQuerySet
from django_webhooks.models.delivery import DeliveryQuerySet
from django_webhooks.models.subscription import SubscriptionQuerySet
from django_webhooks.models.tenant import TenantQuerySet
from django_webhooks.models.tokens import PortalLinkQuerySet, TokenQuerySet
from django_webhooks.subscriptions.profiles import types_on_offer


class Rights(NamedTuple):
    role: str
    permissions: frozenset[str]


NO_RIGHTS = Rights("", frozenset())
ALL_RIGHTS = Rights(Role.OWNER, permissions_of(Role.OWNER))


@dataclass(frozen=True, kw_only=True)
class Actor:
    """A user, an API key or a portal link. Make one per request: it reads its rights only once."""

    kind: str
    id: str = ""
    name: str = ""
    email: str = ""
    via: str = ""
    is_superuser: bool = False
    # By tenant id. None means all rights in every tenant.
    rights: Mapping[int, Rights] | None
    # What `can` answers for an actor with no tenant, so that a list is empty and not forbidden.
    idle_permissions: frozenset[str] = frozenset()
    # The user or caller who answers for this actor: itself, or whoever made the key or link.
    user_id: str = ""
    expires_at: datetime | None = None

    def can(self, permission: str, tenant: Tenant | int | None = None) -> bool:
        """Without a tenant: whether they may in any of theirs."""
        if tenant is not None or self.rights is None:
            return permission in self.rights_in(tenant).permissions
        if not self.rights:
            return permission in self.idle_permissions
        return any(permission in rights.permissions for rights in self.rights.values())

    def require(self, permission: str, tenant: Tenant | int | None = None) -> None:
        if not self.can(permission, tenant):
            raise PermissionDenied(_("You need the permission %s.") % permission)

    def role(self, tenant: Tenant | int) -> str:
        """Empty outside their tenants, and where Django's permissions alone decide."""
        return self.rights_in(tenant).role

    def only(self, tenant: Tenant | int) -> "Actor":
        """The same actor, kept to one of their tenants."""
        pk = tenant.pk if isinstance(tenant, Tenant) else tenant
        is_own = self.rights is None or pk in self.rights
        return replace(self, rights={pk: self.rights_in(pk)} if is_own else {})

    def url_of(self, subscription: Subscription) -> str:
        """A URL's path and query are often a credential, so others get only its origin."""
        if self.can("change_subscription", subscription.tenant_id):
            return subscription.editable_url or subscription.masked_url
        return subscription.masked_url

    def tenants(self, permission: str | None = None) -> TenantQuerySet:
        """Here and below, None as the permission means all of their tenants."""
        return Tenant.objects.filter(**self._where(permission, "pk"))

    def subscriptions(self, permission: str | None = "view_subscription") -> SubscriptionQuerySet:
        return Subscription.objects.live().filter(**self._where(permission))

    def events(self, permission: str | None = "view_event") -> TimelineQuerySet[Event]:
        """Only of the types on offer to each tenant, unless the actor has all rights."""
        if self.rights is None:
            return Event.objects.all()
        return Event.objects.filter(event_log.seen_by(self._permitted_ids(permission)))

    def event_types(self) -> list[registry.Declaration]:
        """The declared types whose events they see."""
        declared = registry.declarations
        if self.rights is None:
            return list(declared.values())
        offers = types_on_offer(self._permitted_ids("view_event")).values()
        return [declared[name] for name in declared if any(name in offer for offer in offers)]

    def events_of_deliveries(self) -> TimelineQuerySet[Event]:
        """Only for narrowing `deliveries` by their events, since it hides no type."""
        return Event.objects.filter(**self._where("view_delivery"))

    def deliveries(self, permission: str | None = "view_delivery") -> DeliveryQuerySet:
        return Delivery.objects.filter(subscription__deleted_at=None, **self._where(permission))

    def attempts(self, permission: str | None = "view_attempt") -> TimelineQuerySet[Attempt]:
        return Attempt.objects.filter(subscription__deleted_at=None, **self._where(permission))

    def resends(self, permission: str | None = "view_delivery") -> PrimaryQuerySet[BulkResend]:
        return BulkResend.objects.filter(subscription__in=self.subscriptions(permission))

    def api_keys(self, permission: str | None = MANAGE_ACCESS) -> TokenQuerySet[ApiKey]:
        return ApiKey.objects.filter(**self._where(permission))

    def portal_links(self, permission: str | None = MANAGE_ACCESS) -> PortalLinkQuerySet:
        return PortalLink.objects.revocable().filter(**self._where(permission))

    def history(self) -> PrimaryQuerySet[AuditEntry]:
        """Newest first. Entries about members, keys and links are for those who manage access."""
        entries = AuditEntry.objects.order_by("-id")
        if self.rights is None:
            return entries
        viewed = entries.filter(subscription_id__isnull=False, **self._where("view_subscription"))
        return viewed | entries.filter(subscription_id=None, **self._where(MANAGE_ACCESS))

    def rights_in(self, tenant: Tenant | int | None) -> Rights:
        if self.rights is None:
            return ALL_RIGHTS
        pk: Any = tenant.pk if isinstance(tenant, Tenant) else tenant
        return self.rights.get(pk, NO_RIGHTS)

    def tenant_ids(self) -> list[int] | None:
        """None means every tenant."""
        return None if self.rights is None else list(self.rights)

    def _where(self, permission: str | None, column: str = "tenant") -> dict[str, list[int]]:
        if self.rights is None:
            return {}
        # Literal ids let the database walk one tenant's index in order; a subquery would not.
        return {f"{column}__in": self._permitted_ids(permission)}

    def _permitted_ids(self, permission: str | None) -> list[int]:
        return [pk for pk in self.rights or () if permission is None or self.can(permission, pk)]


# The host's own code and management commands.
SITE = Actor(kind=ActorKind.SITE, is_superuser=True, rights=None)
