"""Who belongs to a tenant, and so who gets its warnings."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from django.contrib.auth import get_user_model
from django.core.exceptions import ImproperlyConfigured
from django.db.models import QuerySet
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils.module_loading import import_string

from django_webhooks.conf import conf
from django_webhooks.models import (
    Action,
    ActorKind,
    AuditEntry,
    Membership,
    Role,
    Subscription,
    Tenant,
)
from django_webhooks.tenants.keys import TenantLike, key_of


class Listed(NamedTuple):
    """A tenant that `TENANTS_FOR_USER` returned, with the role if it gave one."""

    tenant: TenantLike
    role: str


def listed_by_host(user: Any) -> dict[str, Listed]:
    """What `TENANTS_FOR_USER` returns for this user, by the tenants' keys."""
    chosen = import_string(conf.tenants_for_user or "")(user) or ()
    if isinstance(chosen, TenantLike):
        chosen = [chosen]
    if isinstance(chosen, Mapping):
        pairs = [(tenant, _host_role(role)) for tenant, role in chosen.items()]
    else:
        pairs = [(tenant, "") for tenant in chosen]
    # A None here is a user without a store, and must not open the default tenant.
    return {key_of(tenant): Listed(tenant, role) for tenant, role in pairs if tenant is not None}


def memberships_of(tenant: Tenant) -> list[Membership]:
    """With their users, read with no join: a router may keep those in another database."""
    memberships = list(Membership.objects.filter(tenant=tenant).order_by("pk"))
    users = _users().in_bulk([membership.user_id for membership in memberships])
    for membership in memberships:
        Membership.user.field.set_cached_value(membership, users.get(membership.user_id))
    return [membership for membership in memberships if membership.user_id in users]


def has_access(user: Any, tenant: Tenant) -> bool:
    if not user.is_active:
        return False
    if getattr(user, "is_superuser", False):
        return True
    if conf.tenants_for_user:
        return tenant.key in listed_by_host(user)
    return Membership.objects.filter(tenant=tenant, user=user.pk).exists()


def email_of(user: Any) -> str:
    return getattr(user, get_user_model().get_email_field_name(), None) or ""


def contact_of(subscription: Subscription) -> str:
    """Who gets the warnings: the contact or, if they have lost access, a member who remains.

    An address that never had access, such as a shared mailbox, is taken as it is.
    """
    contact = subscription.contact_email
    if not contact:
        return ""
    known = _known_users(subscription.tenant)
    own = [user for user in known if email_of(user).lower() == contact.lower()]
    if any(has_access(user, subscription.tenant) for user in own):
        return contact
    left = AuditEntry.objects.filter(subscription_id=subscription.pk, action=Action.CONTACT_LEFT)
    if own or any(entry.details["address"] == contact for entry in left):
        return _first_address(known, subscription.tenant)
    return contact


def successor_of(user: Any, tenant: Tenant) -> str:
    """The address that gets this user's warnings once they have left. Empty if nobody remains."""
    return _first_address([each for each in _known_users(tenant) if each.pk != user.pk], tenant)


def contact_for(user: Any, tenant: Tenant) -> QuerySet[Subscription]:
    """The subscriptions that warn this user."""
    live = Subscription.objects.live().filter(tenant=tenant)
    return live.filter(contact_email__iexact=email_of(user)).exclude(contact_email="")


@receiver(post_delete, sender=Membership)
def _member_left(instance: Membership, **kwargs: Any) -> None:
    """A receiver, so that it also follows `members.remove()` and deleting a user or a tenant."""
    # Where the host decides who has access, a membership only holds the role.
    if conf.tenants_for_user:
        return
    if user := _users().filter(pk=instance.user_id).first():
        for tenant in Tenant.objects.filter(pk=instance.tenant_id):
            _hand_over_warnings(user, tenant)


def _hand_over_warnings(user: Any, tenant: Tenant) -> None:
    if successor := successor_of(user, tenant):
        contact_for(user, tenant).update(contact_email=successor)
    # With nobody left, a blank contact would silence the warnings for later members too.
    for subscription in contact_for(user, tenant):
        AuditEntry.objects.create(
            tenant=tenant,
            subscription_id=subscription.pk,
            actor_kind=ActorKind.SITE,
            action=Action.CONTACT_LEFT,
            details={"address": subscription.contact_email},
        )


def _known_users(tenant: Tenant) -> list[Any]:
    """The members, strongest role first, then the other users who have acted in the tenant."""
    rank = {role: -index for index, role in enumerate(["viewer", "", "manager", "owner"])}
    members = [each.user for each in sorted(memberships_of(tenant), key=lambda m: rank[m.role])]
    entries = AuditEntry.objects.filter(tenant=tenant, actor_kind=ActorKind.USER)
    acted = _users().filter(pk__in=list(entries.values_list("actor_id", flat=True).distinct()))
    others = sorted(acted.order_by("pk"), key=lambda user: getattr(user, "is_superuser", False))
    return list(dict.fromkeys([*members, *others]))


def _first_address(users: Iterable[Any], tenant: Tenant) -> str:
    return next(
        (email_of(user) for user in users if email_of(user) and has_access(user, tenant)), ""
    )


def _users() -> QuerySet[Any]:
    return get_user_model()._base_manager.all()


def _host_role(role: object) -> str:
    if (name := str(role).strip().lower()) not in Role.values:
        raise ImproperlyConfigured(
            f"TENANTS_FOR_USER returned the role {role!r}. Use one of: {', '.join(Role.values)}."
        )
    return name
