"""The tables of memberships, API keys, portal links, the audit log and repeated POSTs."""

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import django_webhooks.models.clock


class Migration(migrations.Migration):
    dependencies = [
        ("django_webhooks", "0007_carry_over_recovery"),
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="ApiKey",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "Viewer"), ("manager", "Manager"), ("owner", "Owner")],
                        max_length=10,
                        verbose_name="role",
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=100, verbose_name="name")),
                ("token_hash", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "created_by",
                    models.CharField(
                        blank=True, editable=False, max_length=255, verbose_name="created by"
                    ),
                ),
                ("creator_id", models.CharField(blank=True, editable=False, max_length=255)),
                (
                    "created_at",
                    django_webhooks.models.clock.InstantField(
                        default=django_webhooks.models.clock.now,
                        editable=False,
                        verbose_name="created at",
                    ),
                ),
                (
                    "expires_at",
                    django_webhooks.models.clock.InstantField(
                        blank=True, null=True, verbose_name="expires at"
                    ),
                ),
                ("hint", models.CharField(editable=False, max_length=16)),
                (
                    "last_used_at",
                    django_webhooks.models.clock.InstantField(
                        blank=True, editable=False, null=True, verbose_name="last used at"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="django_webhooks.tenant",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Membership",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("", "As their permissions say"),
                            ("viewer", "Viewer"),
                            ("manager", "Manager"),
                            ("owner", "Owner"),
                        ],
                        max_length=10,
                        verbose_name="role",
                    ),
                ),
                ("through_group", models.BooleanField(default=False)),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="django_webhooks.tenant",
                    ),
                ),
                (
                    "user",
                    models.ForeignKey(
                        db_constraint=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to=settings.AUTH_USER_MODEL,
                    ),
                ),
            ],
            options={
                "verbose_name": "membership",
                "verbose_name_plural": "memberships",
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="PortalLink",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "role",
                    models.CharField(
                        choices=[("viewer", "Viewer"), ("manager", "Manager"), ("owner", "Owner")],
                        max_length=10,
                        verbose_name="role",
                    ),
                ),
                ("name", models.CharField(blank=True, max_length=100, verbose_name="name")),
                ("token_hash", models.CharField(editable=False, max_length=64, unique=True)),
                (
                    "created_by",
                    models.CharField(
                        blank=True, editable=False, max_length=255, verbose_name="created by"
                    ),
                ),
                ("creator_id", models.CharField(blank=True, editable=False, max_length=255)),
                (
                    "created_at",
                    django_webhooks.models.clock.InstantField(
                        default=django_webhooks.models.clock.now,
                        editable=False,
                        verbose_name="created at",
                    ),
                ),
                (
                    "expires_at",
                    django_webhooks.models.clock.InstantField(
                        blank=True, null=True, verbose_name="expires at"
                    ),
                ),
                (
                    "opened_at",
                    django_webhooks.models.clock.InstantField(
                        blank=True, editable=False, null=True
                    ),
                ),
                (
                    "not_after",
                    django_webhooks.models.clock.InstantField(
                        blank=True, editable=False, null=True
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="django_webhooks.tenant",
                    ),
                ),
            ],
            options={
                "abstract": False,
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="AuditEntry",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("subscription_id", models.BigIntegerField(blank=True, null=True)),
                ("subject", models.CharField(blank=True, max_length=255)),
                (
                    "actor_kind",
                    models.CharField(
                        choices=[
                            ("user", "User"),
                            ("api_key", "API key"),
                            ("portal_link", "Portal link"),
                            ("caller", "API client"),
                            ("site", "The site"),
                        ],
                        max_length=20,
                    ),
                ),
                ("actor_id", models.CharField(blank=True, max_length=255)),
                ("actor_name", models.CharField(blank=True, max_length=255)),
                ("via", models.CharField(blank=True, max_length=10)),
                ("action", models.CharField(max_length=30)),
                ("details", models.JSONField(blank=True, default=dict)),
                (
                    "created_at",
                    django_webhooks.models.clock.InstantField(
                        default=django_webhooks.models.clock.now
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="django_webhooks.tenant",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["tenant", "id"], name="webhooks_audit_tenant"),
                    models.Index(
                        fields=["subscription_id", "id"], name="webhooks_audit_subscription"
                    ),
                ],
            },
        ),
        migrations.AddConstraint(
            model_name="membership",
            constraint=models.UniqueConstraint(fields=("tenant", "user"), name="webhooks_member"),
        ),
        migrations.CreateModel(
            name="IdempotentRequest",
            fields=[
                ("id", models.CharField(max_length=64, primary_key=True, serialize=False)),
                ("fingerprint", models.CharField(max_length=64)),
                ("encrypted_response", models.TextField(blank=True)),
                (
                    "created_at",
                    django_webhooks.models.clock.InstantField(
                        db_index=True, default=django_webhooks.models.clock.now
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        blank=True,
                        db_constraint=False,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="django_webhooks.tenant",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
    ]
