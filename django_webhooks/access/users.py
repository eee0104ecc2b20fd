"""A user as an actor: their tenants, and their rights in each."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from django.contrib.auth import get_user_model
from django.db.models import Model

from django_webhooks.access import members
from django_webhooks.access.actors import Actor, Rights
from django_webhooks.access.roles import own_permissions, permissions_of
from django_webhooks.conf import conf
from django_webhooks.models import ActorKind, Membership, Tenant
from django_webhooks.tenants import keys


class HeldRole(NamedTuple):
    """A user's role in one tenant, as a membership or `TENANTS_FOR_USER` gives it."""

    role: str = ""
    kept_permissions: list[str] | None = None


def user_actor(user: Any, via: str = "") -> Actor:
    """`user` is `request.user`, which an authentication class may set to any object."""
    return _actor_of(user if getattr(user, "is_authenticated", False) else None, via)


def actor_again(kind: str, user_id: str) -> Actor:
    """The user or caller whose actor had this `user_id`, with the rights that they have now."""
    row = (get_user_model(), user_id) if kind == ActorKind.USER else keys.parse_key(user_id)
    if row is None:
        return _actor_of(None)
    model, pk = row
    return _actor_of(model._default_manager.filter(pk=pk).first())


def _actor_of(user: Any, via: str = "") -> Actor:
    if user is None or not getattr(user, "is_active", True):
        return Actor(kind=ActorKind.CALLER, via=via, rights={})
    if getattr(user, "is_superuser", False):
        return Actor(**_identity(user), via=via, is_superuser=True, rights=None)
    own = own_permissions(user)
    rights = {
        pk: Rights(held.role, permissions_of(held.role, held.kept_permissions) | own)
        for pk, held in _roles(user).items()
    }
    return Actor(**_identity(user), via=via, rights=rights, idle_permissions=own)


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
    is_stored = isinstance(user, Model) and user.pk is not None
    row = keys.key_of_row(user.__class__, user.pk) if is_stored else ""
    return {"kind": ActorKind.CALLER, "id": name, "user_id": row, "name": name}


def _is_user(user: Any) -> bool:
    return isinstance(user, get_user_model())


def _roles(user: Any) -> dict[int, HeldRole]:
    stored = _stored_roles(user)
    return _listed_roles(user, stored) if conf.tenants_for_user else stored


def _stored_roles(user: Any) -> dict[int, HeldRole]:
    if not _is_user(user):
        return {}
    rows = Membership.objects.filter(user=user.pk).values_list("tenant", "role", "kept_permissions")
    return {pk: HeldRole(role, kept) for pk, role, kept in rows}


def _listed_roles(user: Any, stored: Mapping[int, HeldRole]) -> dict[int, HeldRole]:
    listed = members.listed_by_host(user)
    rows = Tenant.objects.with_keys(*listed).values_list("key", "pk")
    ids = dict(rows)
    if new := [each.tenant for key, each in listed.items() if key not in ids]:
        keys.create(new)
        ids = dict(rows.all())
    roles = {}
    for key, pk in ids.items():
        granted = stored.get(pk, HeldRole())
        given = listed[key].role
        roles[pk] = granted if given in ("", granted.role) else HeldRole(given)
    return roles
