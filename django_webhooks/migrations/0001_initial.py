import datetime

import django.core.validators
import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models

import django_webhooks.models.base
import django_webhooks.models.clock


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Chore",
            fields=[
                ("name", models.CharField(max_length=20, primary_key=True, serialize=False)),
                (
                    "due_at",
                    django_webhooks.models.clock.InstantField(
                        default=datetime.datetime(2000, 1, 1, 0, 0, tzinfo=datetime.UTC)
                    ),
                ),
                ("turn", models.PositiveBigIntegerField(default=0)),
                ("cursor", models.UUIDField(blank=True, null=True)),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Subscription",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("profile", models.CharField(max_length=50, verbose_name="profile")),
                ("accepts_any_data", models.BooleanField(default=True, editable=False)),
                (
                    "description",
                    models.CharField(blank=True, max_length=200, verbose_name="description"),
                ),
                (
                    "mode",
                    models.CharField(
                        choices=[
                            ("WEBHOOK", "Webhook"),
                            ("POLLING", "Polling"),
                            ("BOTH", "Webhook and polling"),
                        ],
                        default="WEBHOOK",
                        max_length=7,
                        verbose_name="mode",
                    ),
                ),
                ("events", models.JSONField(default=list, verbose_name="event types")),
                ("masked_url", models.TextField(blank=True, editable=False, verbose_name="URL")),
                ("encrypted_url", models.TextField(blank=True, editable=False)),
                ("header_names", models.JSONField(blank=True, default=list, editable=False)),
                ("encrypted_headers", models.TextField(blank=True, editable=False)),
                (
                    "max_in_flight",
                    models.PositiveSmallIntegerField(
                        default=16,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(100),
                        ],
                        verbose_name="simultaneous requests",
                    ),
                ),
                (
                    "rate_limit",
                    models.PositiveSmallIntegerField(
                        blank=True,
                        null=True,
                        validators=[
                            django.core.validators.MinValueValidator(1),
                            django.core.validators.MaxValueValidator(10000),
                        ],
                        verbose_name="requests per second",
                    ),
                ),
                ("ordered", models.BooleanField(default=False, verbose_name="deliver in order")),
                (
                    "contact_email",
                    models.EmailField(blank=True, max_length=254, verbose_name="contact email"),
                ),
                ("language", models.CharField(blank=True, max_length=15, verbose_name="language")),
                ("client_id", models.UUIDField(blank=True, editable=False, null=True, unique=True)),
                ("client_secret_hash", models.CharField(blank=True, editable=False, max_length=64)),
                (
                    "created_at",
                    django_webhooks.models.clock.InstantField(
                        default=django_webhooks.models.clock.now,
                        editable=False,
                        verbose_name="created at",
                    ),
                ),
                (
                    "deleted_at",
                    django_webhooks.models.clock.InstantField(
                        blank=True, editable=False, null=True
                    ),
                ),
            ],
            options={
                "verbose_name": "subscription",
                "verbose_name_plural": "subscriptions",
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Erasure",
            fields=[
                ("tenant_id", models.BigIntegerField(primary_key=True, serialize=False)),
                (
                    "created_at",
                    django_webhooks.models.clock.InstantField(
                        default=django_webhooks.models.clock.now
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="SpentTicket",
            fields=[
                ("id", models.UUIDField(primary_key=True, serialize=False)),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Worker",
            fields=[
                ("id", models.CharField(max_length=32, primary_key=True, serialize=False)),
                ("host", models.CharField(max_length=255)),
                ("pid", models.PositiveIntegerField()),
                ("started_at", django_webhooks.models.clock.InstantField()),
                ("seen_at", django_webhooks.models.clock.InstantField()),
                ("key_id", models.CharField(blank=True, max_length=8)),
                ("trouble", models.TextField(blank=True)),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Endpoint",
            fields=[
                (
                    "subscription",
                    models.OneToOneField(
                        on_delete=django.db.models.deletion.CASCADE,
                        primary_key=True,
                        related_name="endpoint",
                        serialize=False,
                        to="django_webhooks.subscription",
                    ),
                ),
                ("revision", models.PositiveIntegerField(default=0)),
                ("worker", models.CharField(blank=True, max_length=32)),
                (
                    "leased_until",
                    django_webhooks.models.clock.InstantField(
                        default=django_webhooks.models.clock.now
                    ),
                ),
                ("paused_at", django_webhooks.models.clock.InstantField(blank=True, null=True)),
                ("disabled_at", django_webhooks.models.clock.InstantField(blank=True, null=True)),
                (
                    "disabled_reason",
                    models.CharField(
                        blank=True,
                        choices=[
                            ("failures", "Too many attempts in a row failed"),
                            ("outage", "Every attempt failed for too long"),
                            ("gone", "The server answered that this URL no longer exists"),
                        ],
                        max_length=10,
                    ),
                ),
                ("resume_at", django_webhooks.models.clock.InstantField(blank=True, null=True)),
                ("failure_count", models.PositiveIntegerField(default=0)),
                ("failing_since", django_webhooks.models.clock.InstantField(blank=True, null=True)),
                ("incident", models.CharField(blank=True, max_length=10)),
                (
                    "last_success_at",
                    django_webhooks.models.clock.InstantField(blank=True, null=True),
                ),
                (
                    "last_failure_at",
                    django_webhooks.models.clock.InstantField(blank=True, null=True),
                ),
                ("last_failure_reason", models.CharField(blank=True, max_length=24)),
                ("last_failure_status", models.PositiveSmallIntegerField(blank=True, null=True)),
                ("last_duration_ms", models.PositiveIntegerField(blank=True, null=True)),
                ("tally", models.TextField(default="{}")),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="BulkResend",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("since", django_webhooks.models.clock.InstantField(verbose_name="since")),
                ("until", django_webhooks.models.clock.InstantField(verbose_name="until")),
                ("total", models.PositiveIntegerField(default=0, verbose_name="total")),
                ("queued", models.PositiveIntegerField(default=0, verbose_name="queued")),
                ("cursor", models.UUIDField(blank=True, null=True)),
                (
                    "created_at",
                    django_webhooks.models.clock.InstantField(
                        default=django_webhooks.models.clock.now, verbose_name="created at"
                    ),
                ),
                (
                    "finished_at",
                    django_webhooks.models.clock.InstantField(
                        blank=True, null=True, verbose_name="finished at"
                    ),
                ),
                (
                    "subscription",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="bulk_resends",
                        to="django_webhooks.subscription",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Notice",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "kind",
                    models.CharField(
                        choices=[
                            ("failing", "Failing"),
                            ("disabled", "Disabled"),
                            ("recovered", "Recovered"),
                        ],
                        max_length=10,
                    ),
                ),
                (
                    "created_at",
                    django_webhooks.models.clock.InstantField(
                        default=django_webhooks.models.clock.now
                    ),
                ),
                (
                    "due_at",
                    django_webhooks.models.clock.InstantField(
                        default=django_webhooks.models.clock.now
                    ),
                ),
                ("tries", models.PositiveSmallIntegerField(default=0)),
                (
                    "subscription",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="django_webhooks.subscription",
                    ),
                ),
            ],
            options={
                "default_permissions": (),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Tenant",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("key", models.CharField(editable=False, max_length=255, verbose_name="key")),
                ("digest", models.CharField(editable=False, max_length=64, unique=True)),
                ("name", models.CharField(blank=True, max_length=255, verbose_name="name")),
                (
                    "members",
                    models.ManyToManyField(
                        blank=True,
                        db_constraint=False,
                        related_name="webhook_tenants",
                        to=settings.AUTH_USER_MODEL,
                        verbose_name="members",
                    ),
                ),
            ],
            options={
                "verbose_name": "tenant",
                "verbose_name_plural": "tenants",
                "base_manager_name": "objects",
            },
        ),
        migrations.AddField(
            model_name="subscription",
            name="tenant",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                related_name="subscriptions",
                to="django_webhooks.tenant",
                verbose_name="tenant",
            ),
        ),
        migrations.CreateModel(
            name="Event",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=django_webhooks.models.clock.new_id,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                        verbose_name="event id",
                    ),
                ),
                ("type", models.CharField(max_length=100, verbose_name="event type")),
                ("payload", models.TextField(verbose_name="data")),
                ("size", models.PositiveIntegerField()),
                (
                    "reference",
                    models.CharField(blank=True, max_length=100, verbose_name="reference"),
                ),
                (
                    "idempotency_digest",
                    models.CharField(blank=True, max_length=64, null=True, unique=True),
                ),
                (
                    "created_at",
                    django_webhooks.models.clock.InstantField(
                        default=django_webhooks.models.clock.now, verbose_name="created at"
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="django_webhooks.tenant",
                        verbose_name="tenant",
                    ),
                ),
            ],
            options={
                "verbose_name": "event",
                "verbose_name_plural": "events",
                "default_permissions": ("view",),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Delivery",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "uuid",
                    models.UUIDField(
                        default=django_webhooks.models.clock.new_id,
                        editable=False,
                        unique=True,
                        verbose_name="delivery id",
                    ),
                ),
                ("is_test", models.BooleanField(default=False, verbose_name="test")),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("pending", "Pending"),
                            ("delivered", "Delivered"),
                            ("failed", "Failed"),
                            ("cleared", "Cleared from the queue"),
                            ("polling", "Polling only"),
                        ],
                        default="pending",
                        max_length=9,
                        verbose_name="status",
                    ),
                ),
                ("due_at", django_webhooks.models.clock.InstantField(blank=True, null=True)),
                (
                    "offer",
                    models.PositiveSmallIntegerField(
                        blank=True, choices=[(1, "Standby"), (2, "Open")], null=True
                    ),
                ),
                ("failures", models.PositiveSmallIntegerField(default=0)),
                ("attempt_count", models.PositiveIntegerField(default=0, verbose_name="attempts")),
                (
                    "created_at",
                    django_webhooks.models.clock.InstantField(
                        default=django_webhooks.models.clock.now, verbose_name="created at"
                    ),
                ),
                (
                    "last_attempt_at",
                    django_webhooks.models.clock.InstantField(
                        blank=True, null=True, verbose_name="last attempt"
                    ),
                ),
                (
                    "delivered_at",
                    django_webhooks.models.clock.InstantField(
                        blank=True, null=True, verbose_name="delivered at"
                    ),
                ),
                (
                    "acknowledged_at",
                    django_webhooks.models.clock.InstantField(
                        blank=True, null=True, verbose_name="acknowledged at"
                    ),
                ),
                (
                    "subscription",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="deliveries",
                        to="django_webhooks.subscription",
                        verbose_name="subscription",
                    ),
                ),
                (
                    "event",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="deliveries",
                        to="django_webhooks.event",
                        verbose_name="event",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="django_webhooks.tenant",
                        verbose_name="tenant",
                    ),
                ),
            ],
            options={
                "verbose_name": "delivery",
                "verbose_name_plural": "deliveries",
                "permissions": [("resend_delivery", "Can resend delivery")],
                "default_permissions": ("view",),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Attempt",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=django_webhooks.models.clock.new_id,
                        editable=False,
                        primary_key=True,
                        serialize=False,
                    ),
                ),
                ("number", models.PositiveIntegerField(verbose_name="number")),
                ("masked_url", models.TextField(verbose_name="URL")),
                ("started_at", django_webhooks.models.clock.InstantField(verbose_name="time")),
                ("duration_ms", models.PositiveIntegerField(verbose_name="duration")),
                (
                    "status_code",
                    models.PositiveSmallIntegerField(
                        blank=True, null=True, verbose_name="HTTP status"
                    ),
                ),
                (
                    "reason",
                    models.CharField(
                        choices=[
                            ("ok", "Delivered"),
                            ("redirect", "The server redirected to another address"),
                            ("unauthorized", "The server denied access"),
                            ("not_found", "Nothing receives events at this URL"),
                            ("rate_limited", "The server asked for fewer requests"),
                            ("server_error", "The server had an error"),
                            ("http_error", "The server rejected the event"),
                            ("timeout", "The server did not answer in time"),
                            ("dns", "The server's name was not found"),
                            ("dns_temporary", "The server's name could not be looked up just now"),
                            ("refused", "The server refused the connection"),
                            ("unreachable", "The server could not be reached"),
                            ("reset", "The server hung up without answering"),
                            ("certificate", "The server's security certificate is not valid"),
                            ("tls", "A secure connection could not be made"),
                            ("bad_response", "The server's answer could not be understood"),
                            (
                                "forbidden_address",
                                "The URL leads to an address that may not be called",
                            ),
                            ("our_fault", "A problem on our side held up the delivery"),
                        ],
                        max_length=24,
                        verbose_name="reason",
                    ),
                ),
                ("detail", models.CharField(blank=True, max_length=255, verbose_name="detail")),
                ("response_excerpt", models.TextField(blank=True, verbose_name="response")),
                (
                    "delivery",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="attempts",
                        to="django_webhooks.delivery",
                    ),
                ),
                (
                    "subscription",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="django_webhooks.subscription",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_constraint=False,
                        db_index=False,
                        on_delete=django.db.models.deletion.DO_NOTHING,
                        related_name="+",
                        to="django_webhooks.tenant",
                    ),
                ),
            ],
            options={
                "verbose_name": "attempt",
                "verbose_name_plural": "attempts",
                "default_permissions": ("view",),
                "base_manager_name": "objects",
            },
        ),
        migrations.CreateModel(
            name="Secret",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("profile", models.CharField(max_length=50)),
                ("encrypted_value", models.TextField(editable=False)),
                (
                    "created_at",
                    django_webhooks.models.clock.InstantField(
                        default=django_webhooks.models.clock.now
                    ),
                ),
                ("expires_at", django_webhooks.models.clock.InstantField(blank=True, null=True)),
                (
                    "subscription",
                    models.ForeignKey(
                        blank=True,
                        null=True,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="+",
                        to="django_webhooks.subscription",
                    ),
                ),
                (
                    "tenant",
                    models.ForeignKey(
                        db_index=False,
                        on_delete=django.db.models.deletion.CASCADE,
                        related_name="secrets",
                        to="django_webhooks.tenant",
                    ),
                ),
            ],
            options={
                "verbose_name": "secret",
                "verbose_name_plural": "secrets",
                "permissions": [("reveal_secret", "Can reveal a tenant's secret")],
                "default_permissions": (),
                "base_manager_name": "objects",
                "indexes": [
                    models.Index(fields=["tenant", "subscription"], name="webhooks_secret_tenant")
                ],
            },
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["tenant", "id"], name="webhooks_event_tenant"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["type", "tenant", "id"], name="webhooks_event_type"),
        ),
        migrations.AddIndex(
            model_name="event",
            index=models.Index(fields=["reference"], name="webhooks_event_reference"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=django_webhooks.models.base.SparseIndex(
                fields=["subscription", "due_at", "id"],
                name="webhooks_delivery_queue",
                only=models.Q(("due_at__isnull", False)),
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=django_webhooks.models.base.SparseIndex(
                fields=["subscription", "offer", "id"],
                name="webhooks_delivery_offer",
                only=models.Q(("offer__isnull", False)),
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["event", "subscription"], name="webhooks_delivery_event"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                fields=["subscription", "uuid"], name="webhooks_delivery_subscription"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(fields=["tenant", "uuid"], name="webhooks_delivery_tenant"),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=models.Index(
                fields=["status", "tenant", "uuid"], name="webhooks_delivery_status"
            ),
        ),
        migrations.AddIndex(
            model_name="delivery",
            index=django_webhooks.models.base.SparseIndex(
                fields=["status", "uuid"],
                name="webhooks_delivery_failed",
                only=models.Q(("status", "failed")),
            ),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["delivery"], name="webhooks_attempt_delivery"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["subscription", "id"], name="webhooks_attempt_subscription"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=models.Index(fields=["tenant", "id"], name="webhooks_attempt_tenant"),
        ),
        migrations.AddIndex(
            model_name="attempt",
            index=django_webhooks.models.base.SparseIndex(
                fields=["tenant", "id", "reason"],
                name="webhooks_attempt_failed",
                only=models.Q(("reason", "ok"), _negated=True),
            ),
        ),
    ]
