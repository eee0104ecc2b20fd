"""A user as an actor: their tenants, and their rights in each."""

from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from django.contrib.auth import get_user_model

from django_webhooks.access.actors import Actor, Rights
from django_webhooks.access.roles import ROLES, DjangoPermissions, permissions_of
from django_webhooks.conf import conf
from django_webhooks.models import ActorKind, Membership, Tenant
from django_webhooks.tenants import keys, members


class HeldRole(NamedTuple):
    """A user's role in one tenant, as a membership or `TENANTS_FOR_USER` gives it."""

    role: str = ""
    through_group: bool = False


def user_actor(user: Any, via: str = "") -> Actor:
    """`user` is `request.user`, which an authentication class may set to any object."""
    if not getattr(user, "is_authenticated", False) or not getattr(user, "is_active", True):
        return Actor(kind=ActorKind.CALLER, via=via, rights={})
    is_superuser = bool(getattr(user, "is_superuser", False))
    django = DjangoPermissions(user)
    rights = None if is_superuser else _rights(user, django)
    return Actor(
        **_identity(user),
        via=via,
        is_superuser=is_superuser,
        rights=rights,
        idle_permissions=django.granted if rights == {} else frozenset(),
    )


def _identity(user: Any) -> dict[str, Any]:
    if _is_user(user):
        return {
            "kind": ActorKind.USER,
            "id": str(user.pk),
            "user_id": str(user.pk),
            "name": str(user.get_username()),
            "email": members.email_of(user),
        }
    # With its class, so that it is never taken for the user who has the same pk. Not `str(user)`,
    # which for a token's model is often the token.
    name = f"{user.__class__.__name__} {getattr(user, 'pk', '')}".strip()
    return {"kind": ActorKind.CALLER, "id": name, "name": name}


def _is_user(user: Any) -> bool:
    return isinstance(user, get_user_model())


def _rights(user: Any, django: DjangoPermissions) -> dict[int, Rights]:
    by_tenant = _stored_roles(user)
    # These groups came with a role in one tenant, and give nothing in another.
    tied = {held.role for held in by_tenant.values() if held.through_group}
    if conf.tenants_for_user:
        by_tenant = _listed_roles(user, by_tenant)

    match [*set(by_tenant.values())]:
        # The usual staff member has one role and just its permissions, so the groups need no query.
        # An owner's are read anyway: Django's permissions do not tell if they may manage access.
        case [HeldRole(role, True)] if tied == {role} and django.granted == permissions_of(role):
            return dict.fromkeys(by_tenant, Rights(role, django.granted))

    @cache
    def rights_of(held: HeldRole) -> Rights:
        if held.role and (not held.through_group or held.role in django.role_groups):
            return Rights(held.role, django.with_role(held.role, through_group=held.through_group))
        groups = [role for role in ROLES if role in django.role_groups and role not in tied]
        own = django.without_groups_of(tied)
        return Rights(groups[-1], permissions_of(groups[-1], own)) if groups else Rights("", own)

    return {pk: rights_of(held) for pk, held in by_tenant.items()}


def _stored_roles(user: Any) -> dict[int, HeldRole]:
    if not _is_user(user):
        return {}
    rows = Membership.objects.filter(user=user.pk).values_list("tenant", "role", "through_group")
    return {pk: HeldRole(role, through_group) for pk, role, through_group in rows}


def _listed_roles(user: Any, stored: Mapping[int, HeldRole]) -> dict[int, HeldRole]:
    listed = members.listed_by_host(user)
    rows = Tenant.objects.with_keys(*listed).values_list("key", "pk")
    ids = dict(rows)
    if new := [each.tenant for key, each in listed.items() if key not in ids]:
        keys.create(new)
        ids = dict(rows.all())
    return {
        pk: HeldRole(listed[key].role) if listed[key].role else stored.get(pk, HeldRole())
        for key, pk in ids.items()
    }
