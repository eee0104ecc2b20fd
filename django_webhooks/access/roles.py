"""What each role may do, and how a user's Django permissions add to it."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from django.contrib.auth.models import Group, Permission
from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils.translation import gettext as _
from django.utils.translation import gettext_lazy

from django_webhooks.models import Role, Tenant
from django_webhooks.models.membership import GROUP_NAMES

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
_ROLE_OF_GROUP = {name: role for role, name in GROUP_NAMES.items()}


def clean_role(role: str) -> str:
    if (name := str(role).strip().lower()) not in ROLES:
        message = _("Choose one of these roles: %s.") % ", ".join(ROLES)
        raise ValidationError(message, code="role")
    return name


def permissions_of(role: str, edited: Iterable[str] | None = None) -> frozenset[str]:
    """`edited` is what the role's group holds, which replaces the defaults."""
    permissions = frozenset(ROLES[role] if edited is None else edited)
    return permissions | {MANAGE_ACCESS} if role == Role.OWNER else permissions


def group_for(role: str) -> Group:
    """The role's ready group. Once it exists, its permissions are the operator's to edit."""
    group, created = Group.objects.get_or_create(name=GROUP_NAMES[role])
    if created:
        ours = Permission.objects.filter(content_type__app_label=APP_LABEL)
        group.permissions.set(ours.filter(codename__in=ROLES[role]))
    return group


class DjangoPermissions:
    """What Django says about one user. Each part is read at most once, and only if needed."""

    def __init__(self, user: Any) -> None:
        self.user = user

    @cached_property
    def granted(self) -> frozenset[str]:
        """From any source: the user, their groups or an authentication backend."""
        has_perm = getattr(self.user, "has_perm", lambda name: False)
        return frozenset(name for name in ROLES["owner"] if has_perm(f"{APP_LABEL}.{name}"))

    @cached_property
    def role_groups(self) -> dict[str, set[str]]:
        """The roles whose groups the user is in, with what each group holds."""
        groups = getattr(self.user, "groups", None)
        return _read_groups(groups) if getattr(groups, "model", None) is Group else {}

    def with_role(self, role: str, *, through_group: bool) -> frozenset[str]:
        """The role's permissions and the user's own, with nothing from other roles' groups."""
        if through_group:
            return permissions_of(role, self.without_groups_of(ROLES.keys() - {role}))
        edited = self._all_role_groups.get(role) if getattr(self.user, "is_staff", False) else None
        return permissions_of(role, edited) | self.without_groups_of(ROLES)

    def without_groups_of(self, roles: Iterable[str]) -> frozenset[str]:
        """What the user would have if they left these roles' groups."""
        left = {role for role in roles if role in self.role_groups}
        lost = {name for role in left for name in self.role_groups[role]}
        kept = {name for role in self.role_groups.keys() - left for name in self.role_groups[role]}
        return self.granted - (lost - kept - self._outside_role_groups) if lost else self.granted

    @cached_property
    def _all_role_groups(self) -> dict[str, set[str]]:
        return _read_groups(Group.objects)

    @cached_property
    def _outside_role_groups(self) -> set[str]:
        groups = self.user.groups.exclude(name__in=_ROLE_OF_GROUP)
        sources = Q(pk__in=groups.values("permissions"))
        if hasattr(self.user, "user_permissions"):
            sources |= Q(pk__in=self.user.user_permissions.values("pk"))
        ours = Permission.objects.filter(sources, content_type__app_label=APP_LABEL)
        return set(ours.order_by().values_list("codename", flat=True))


def _read_groups(groups: Any) -> dict[str, set[str]]:
    rows = groups.filter(name__in=_ROLE_OF_GROUP).values_list(
        "name", "permissions__content_type__app_label", "permissions__codename"
    )
    held: dict[str, set[str]] = defaultdict(set)
    for name, app_label, codename in rows:
        held[_ROLE_OF_GROUP[name]].update([codename] if app_label == APP_LABEL else [])
    return dict(held)
