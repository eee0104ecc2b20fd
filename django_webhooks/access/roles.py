"""Lets a user into the panel and the API, for one tenant."""

from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group, Permission
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _

from django_webhooks import tenants
from django_webhooks.models import Tenant, database

_VIEWER = ("view_subscription", "view_event", "view_delivery", "view_attempt")
_MANAGER = (
    *_VIEWER,
    "add_subscription",
    "change_subscription",
    "delete_subscription",
    "resend_delivery",
)
ROLES = {"viewer": _VIEWER, "manager": _MANAGER, "owner": (*_MANAGER, "reveal_secret")}


def grant(user: Any, tenant: tenants.TenantLike | None, role: str = "manager") -> Tenant:
    """Makes the user staff and a member of the tenant, with this role in place of any other.

    Django's permissions belong to the user, so one role holds in all of their tenants.
    """
    if role not in ROLES:
        raise ValidationError(_("Choose one of these roles: %s.") % ", ".join(ROLES), code="role")
    with database.atomic():
        row = tenants.lock(tenant)
        # A user model without groups answers `has_perm` by rules of its own.
        if hasattr(user, "groups"):
            _give_role(user, row, role)
        if not getattr(user, "is_staff", True):
            _make_staff(user)
        row.members.add(user)
    return row


def members_of(tenant: Tenant) -> QuerySet[Any]:
    """As `tenant.members`, but with no join: a router may keep the users in another database."""
    ids = Tenant.objects.filter(pk=tenant.pk, members__isnull=False).values_list("members")
    return get_user_model()._default_manager.filter(pk__in=[id_ for (id_,) in ids])


def group_for(role: str) -> Group:
    """The role's ready group. Once it exists, its permissions are the operator's to edit."""
    group, created = Group.objects.get_or_create(name=_group_name(role))
    if created:
        ours = Permission.objects.filter(content_type__app_label=Tenant._meta.app_label)
        group.permissions.set(ours.filter(codename__in=ROLES[role]))
    return group


def _group_name(role: str) -> str:
    return f"Webhooks {role}"


def _give_role(user: Any, tenant: Tenant, role: str) -> None:
    others = list(user.groups.filter(name__in=[_group_name(r) for r in ROLES if r != role]))
    joined = Tenant.objects.filter(members=user.pk)
    if others and joined.exists() and not joined.filter(pk=tenant.pk).exists():
        message = _("This user is in “%s” for another tenant, and one role holds in all of them.")
        raise ValidationError(message % others[0], code="other_role")
    user.groups.remove(*others)
    user.groups.add(group_for(role))


def _make_staff(user: Any) -> None:
    if "is_staff" not in {field.name for field in user._meta.concrete_fields}:
        message = _("This user model decides by itself who is staff. Make the user staff first.")
        raise ValidationError(message, code="not_staff")
    user.is_staff = True
    user.save(update_fields=["is_staff"])
