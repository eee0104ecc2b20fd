"""Stores on each membership the role and the permissions that the role groups gave it."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

from django.conf import settings
from django.contrib.auth import get_backends, get_user_model
from django.contrib.auth.backends import ModelBackend
from django.db import migrations, models
from django.utils.module_loading import import_string

from django_webhooks.migrations import _role_groups as groups

VIEWER = {"view_subscription", "view_event", "view_delivery", "view_attempt"}
MANAGER = VIEWER | {
    "add_subscription",
    "change_subscription",
    "delete_subscription",
    "resend_delivery",
}
ROLES = {"viewer": VIEWER, "manager": MANAGER, "owner": MANAGER | {"reveal_secret"}}

# The columns `role` and `kept_permissions`.
Columns = dict[str, Any]


@dataclass
class OldRules:
    """How 0.2.0 combined roles and groups. What the host gives a user itself holds on top."""

    # What each role's group holds, for the groups that exist.
    held: dict[str, set[str]] = field(default_factory=dict)
    # By user: the roles whose groups they are in, and those that they joined by a grant.
    joined: dict[Any, set[str]] = field(default_factory=lambda: defaultdict(set))
    granted: dict[Any, set[str]] = field(default_factory=lambda: defaultdict(set))
    staff: set[Any] = field(default_factory=set)

    @property
    def is_edited(self) -> bool:
        return any(held != ROLES[role] for role, held in self.held.items())

    def joined_by_hand(self, user: Any) -> list[str]:
        """From the weakest to the strongest. These held wherever the user had no role."""
        return [role for role in ROLES if role in self.joined[user] - self.granted[user]]

    def columns(self, user: Any, role: str = "", *, through_group: bool = False) -> Columns:
        if role and not through_group:
            is_edited_for_them = user in self.staff and role in self.held
            return _columns(role, self.held[role] if is_edited_for_them else ROLES[role])
        roles = [role] if role in self.joined[user] else self.joined_by_hand(user)
        if not roles:
            return {"role": "", "kept_permissions": None}
        # These came by way of `has_perm`, for which only this backend reads groups.
        if not any(isinstance(backend, ModelBackend) for backend in get_backends()):
            return _columns(roles[-1], set())
        return _columns(roles[-1], set().union(*(self.held[each] for each in roles)))


def keep_rights(apps: Any, schema_editor: Any) -> None:
    if not groups.is_our_database(apps, schema_editor):
        return
    memberships = groups.rows_of(apps.get_model(groups.APP_LABEL, "Membership"))
    rules = _read_rules(memberships)
    for old in list(memberships.values("pk", "user", "role", "through_group")):
        new = rules.columns(old["user"], old["role"], through_group=old["through_group"])
        if new != {"role": old["role"], "kept_permissions": None}:
            memberships.filter(pk=old["pk"]).update(**new)
    if path := getattr(settings, "WEBHOOKS", {}).get("TENANTS_FOR_USER"):
        for user in _users_with_more_than_a_role(rules):
            for tenant, role in _ask_host(path, user):
                _keep_in_listed_tenant(apps, rules, user.pk, tenant, role)


def drop_edited_roles(apps: Any, schema_editor: Any) -> None:
    """Going back, such a role would give a member what their group withheld."""
    if groups.is_our_database(apps, schema_editor):
        memberships = groups.rows_of(apps.get_model(groups.APP_LABEL, "Membership"))
        memberships.filter(kept_permissions__isnull=False).update(role="", kept_permissions=None)


def _columns(role: str, permissions: set[str]) -> Columns:
    kept = None if permissions == ROLES[role] else sorted(permissions)
    return {"role": role, "kept_permissions": kept}


def _read_rules(memberships: Any) -> OldRules:
    rules = OldRules()
    for group in groups.role_groups():
        role = groups.ROLE_OF_GROUP[group.name]
        ours = groups.grants(group).filter(permission__content_type__app_label=groups.APP_LABEL)
        rules.held[role] = ROLES["owner"] & {*ours.values_list("permission__codename", flat=True)}
        if link := groups.groups_field():
            for user in groups.joinings(group).values_list(link.m2m_field_name(), flat=True):
                rules.joined[user].add(role)
    for user, role in memberships.filter(through_group=True).values_list("user", "role"):
        rules.granted[user].add(role)
    if rules.is_edited:
        rules.staff = _staff()
    return rules


def _staff() -> set[Any]:
    users = groups.rows_of(get_user_model())
    if "is_staff" in {column.name for column in users.model._meta.concrete_fields}:
        return set(users.filter(is_staff=True).values_list("pk", flat=True))
    return {user.pk for user in users.iterator() if getattr(user, "is_staff", False)}


def _users_with_more_than_a_role(rules: OldRules) -> list[Any]:
    """Those for whom a group also counted in tenants where they have no membership."""
    ids = [user for user in list(rules.joined) if rules.is_edited or rules.joined_by_hand(user)]
    users = groups.rows_of(get_user_model()).in_bulk({*ids, *rules.staff}).values()
    return [user for user in users if not getattr(user, "is_superuser", False)]


def _ask_host(path: str, user: Any) -> list[tuple[Any, str]]:
    """Each tenant that `TENANTS_FOR_USER` lists, with the role if it gives one."""
    try:
        chosen = import_string(path)(user) or ()
        if isinstance(chosen, str | models.Model):
            chosen = [chosen]
        roles = chosen if isinstance(chosen, Mapping) else dict.fromkeys(chosen, "")
    except Exception as error:
        raise RuntimeError(
            f"To keep what the role groups allowed, this migration asks {path} for the tenants of "
            f"the user {user.pk}, and that failed: {error!r}. If it needs migrations of your own, "
            "apply those first. Then migrate again."
        ) from error
    return [(it, str(role).strip().lower()) for it, role in roles.items() if it is not None]


def _keep_in_listed_tenant(apps: Any, rules: OldRules, user: Any, tenant: Any, role: str) -> None:
    if role and role not in ROLES:
        return
    tenants = groups.rows_of(apps.get_model(groups.APP_LABEL, "Tenant"))
    memberships = groups.rows_of(apps.get_model(groups.APP_LABEL, "Membership"))
    key = _key_of(tenant)
    digest = sha256(ascii((key,)).encode()).hexdigest()
    stored = memberships.filter(tenant__digest=digest, user=user).first()
    new = rules.columns(user, role)
    if role:
        is_needed = new["kept_permissions"] is not None or (stored and stored.role == role)
    else:
        is_needed = new["role"] and not stored
    if is_needed:
        name = str(tenant)[:255] if isinstance(tenant, models.Model) else ""
        row = tenants.get_or_create({"key": key, "name": name}, digest=digest)[0]
        memberships.update_or_create(new, tenant_id=row.pk, user_id=user)


def _key_of(tenant: Any) -> str:
    if isinstance(tenant, str):
        return tenant
    options = tenant._meta
    if options.label_lower == f"{groups.APP_LABEL}.tenant":
        return str(tenant.key)
    while options.pk.remote_field and options.pk.remote_field.parent_link:
        options = options.pk.remote_field.model._meta
    options = options.concrete_model._meta
    return f"{options.label_lower}:{options.pk.to_python(tenant.pk)}"


class Migration(migrations.Migration):
    dependencies = [
        ("auth", "0012_alter_user_first_name_max_length"),
        ("django_webhooks", "0012_makers_and_kept_permissions"),
    ]

    operations = [migrations.RunPython(keep_rights, drop_edited_roles)]
