"""Deletes the role groups. One that the host also used for its own ends stays, as the host's."""

from typing import Any

from django.contrib.auth.models import Group
from django.db import migrations

from django_webhooks.migrations import _role_groups as groups


def delete_groups(apps: Any, schema_editor: Any) -> None:
    if not groups.is_our_database(apps, schema_editor):
        return
    for group in groups.role_groups():
        groups.grants(group).filter(permission__content_type__app_label=groups.APP_LABEL).delete()
        # The model as migrated so far, which cascades to no table that is yet to be made.
        row = groups.rows_of(apps.get_model("auth", "Group")).filter(pk=group.pk)
        if _serves_the_host(group):
            row.update(name=f"Formerly {group.name}")
            continue
        if groups.groups_field():
            groups.joinings(group).delete()
        row.delete()


def _serves_the_host(group: Group) -> bool:
    """Whether it has another app's permission, or any other row refers to it."""
    field = groups.groups_field()
    members = field and field.remote_field.through
    relations: Any = Group._meta.get_fields(include_hidden=True)
    return any(
        groups.rows_of(relation.related_model).filter(**{relation.field.name: group}).exists()
        for relation in relations
        if (relation.one_to_many or relation.one_to_one)
        and relation.auto_created
        and relation.related_model is not members
        and groups.has_table(relation.related_model)
    )


class Migration(migrations.Migration):
    # PostgreSQL alters no table in a transaction whose deletions still have constraints to check.
    atomic = False
    dependencies = [("django_webhooks", "0013_keep_what_groups_allowed")]

    operations = [
        migrations.RunPython(delete_groups, migrations.RunPython.noop, atomic=True),
        migrations.RemoveField("membership", "through_group"),
    ]
