"""Gives each member, in each of their tenants, the role whose group they are in."""

from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from django.db import migrations, models

ROLES = ("viewer", "manager", "owner")


def copy_members(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    field = apps.get_model("django_webhooks", "Tenant")._meta.get_field("members")
    membership = apps.get_model("django_webhooks", "Membership")
    old = field.remote_field.through.objects.using(alias).order_by("pk")
    pairs = list(old.values_list(field.m2m_field_name(), field.m2m_reverse_field_name()))
    roles = _roles() if pairs else {}
    membership.objects.using(alias).bulk_create(
        [
            membership(
                tenant_id=tenant,
                user_id=user,
                role=roles.get(user, ""),
                through_group=user in roles,
            )
            for tenant, user in pairs
        ],
        batch_size=1000,
    )


def copy_members_back(apps: Any, schema_editor: Any) -> None:
    alias = schema_editor.connection.alias
    field = apps.get_model("django_webhooks", "Tenant")._meta.get_field("members")
    old = field.remote_field.through
    memberships = apps.get_model("django_webhooks", "Membership").objects.using(alias)
    old.objects.using(alias).bulk_create(
        old(tenant_id=each.tenant_id, **{field.m2m_reverse_name(): each.user_id})
        for each in memberships.all()
    )
    memberships.all().delete()


def _roles() -> dict[object, str]:
    """Read through the host's router, since the users may be in another database."""
    users = get_user_model()
    # There the groups also hold in tenants that have no membership, and go on doing so.
    host_decides = getattr(settings, "WEBHOOKS", {}).get("TENANTS_FOR_USER")
    if host_decides or not hasattr(users, "groups"):
        return {}
    return {
        pk: role
        for role in ROLES
        for pk in users._base_manager.filter(groups__name=f"Webhooks {role}").values_list(
            "pk", flat=True
        )
    }


class Migration(migrations.Migration):
    dependencies = [("django_webhooks", "0008_access")]

    operations = [
        migrations.RunPython(copy_members, copy_members_back),
        migrations.RemoveField("tenant", "members"),
        migrations.AddField(
            "tenant",
            "members",
            models.ManyToManyField(
                blank=True,
                related_name="webhook_tenants",
                through="django_webhooks.Membership",
                to=settings.AUTH_USER_MODEL,
                verbose_name="members",
            ),
        ),
    ]
