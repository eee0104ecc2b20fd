"""The groups that 0.1.0 and 0.2.0 made for the roles, as the two migrations that end them see them.

Groups and users are read through the host's router, since they may be in another database.
"""

from typing import Any

from django.contrib.auth import get_user_model
from django.contrib.auth.models import Group
from django.db import connections, router

APP_LABEL = "django_webhooks"
ROLE_OF_GROUP = {f"Webhooks {role}": role for role in ("viewer", "manager", "owner")}


def is_our_database(apps: Any, schema_editor: Any) -> bool:
    """Behind a router, each database is migrated in turn, and only one holds the members."""
    ours = router.db_for_write(apps.get_model(APP_LABEL, "Membership"))
    return bool(schema_editor.connection.alias == ours)


def has_table(model: Any) -> bool:
    tables = connections[router.db_for_write(model)].introspection.table_names()
    return model._meta.db_table in tables


def rows_of(model: Any) -> Any:
    return model._base_manager.using(router.db_for_write(model))


def role_groups() -> list[Group]:
    return list(rows_of(Group).filter(name__in=ROLE_OF_GROUP)) if has_table(Group) else []


def groups_field() -> Any:
    """None for a user model that has no groups."""
    fields = get_user_model()._meta.many_to_many
    return next((it for it in fields if it.name == "groups" and it.related_model is Group), None)


def joinings(group: Group) -> Any:
    """The rows that put users in the group."""
    field = groups_field()
    return rows_of(field.remote_field.through).filter(**{field.m2m_reverse_field_name(): group.pk})


def grants(group: Group) -> Any:
    """The rows that give the group its permissions."""
    return rows_of(Group.permissions.through).filter(group=group.pk)
