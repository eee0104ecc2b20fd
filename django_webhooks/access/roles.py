"""What each role may do, and what a user's own Django permissions add to it."""

from collections.abc import Iterable
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_webhooks.models import Role, Tenant

APP_LABEL = Tenant._meta.app_label

_VIEWER = ("view_subscription", "view_event", "view_delivery", "view_attempt")
_MANAGER = (
    *_VIEWER,
    "add_subscription",
    "change_subscription",
    "delete_subscription",
    "resend_delivery",
)
# The Django permissions of each role.
ROLES = {"viewer": _VIEWER, "manager": _MANAGER, "owner": (*_MANAGER, "reveal_secret")}
# API keys and portal links. It comes with the owner's role, and is no Django permission.
MANAGE_ACCESS = "manage_access"

ROLE_DESCRIPTIONS = {
    "viewer": gettext_lazy("Viewer: only looks"),
    "manager": gettext_lazy("Manager: edits subscriptions and resends"),
    "owner": gettext_lazy("Owner: also reveals the tenant's secret and manages API keys"),
}


def clean_role(role: str) -> str:
    if (name := str(role).strip().lower()) not in ROLES:
        message = _("Choose one of these roles: %s.") % ", ".join(ROLES)
        raise ValidationError(message, code="role")
    return name


def permissions_of(role: str, kept: Iterable[str] | None = None) -> frozenset[str]:
    """`kept` is a membership's `kept_permissions`, which stand in for the role's."""
    permissions = frozenset(ROLES.get(role, ()) if kept is None else kept)
    return permissions | {MANAGE_ACCESS} if role == Role.OWNER else permissions


def own_permissions(user: Any) -> frozenset[str]:
    """Those that the host gives a user: directly, through a group or through a backend."""
    has_perm = getattr(user, "has_perm", lambda name: False)
    return frozenset(name for name in ROLES["owner"] if has_perm(f"{APP_LABEL}.{name}"))


def weaker(role: str, other: str) -> str:
    return min(role, other, key=["", *ROLES].index)
