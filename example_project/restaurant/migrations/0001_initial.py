import uuid

import django.db.models.deletion
from django.conf import settings
from django.db import migrations, models


class Migration(migrations.Migration):
    initial = True

    dependencies = [
        migrations.swappable_dependency(settings.AUTH_USER_MODEL),
    ]

    operations = [
        migrations.CreateModel(
            name="Order",
            fields=[
                (
                    "id",
                    models.UUIDField(
                        default=uuid.uuid4, editable=False, primary_key=True, serialize=False
                    ),
                ),
                ("items", models.CharField(max_length=300, verbose_name="items")),
                (
                    "total",
                    models.DecimalField(decimal_places=2, max_digits=8, verbose_name="total"),
                ),
                (
                    "status",
                    models.CharField(
                        choices=[
                            ("CREATED", "Created"),
                            ("CONFIRMED", "Confirmed"),
                            ("PREPARATION_REQUESTED", "Preparation requested"),
                            ("PREPARING", "Being prepared"),
                            ("READY_FOR_PICKUP", "Ready for pickup"),
                            ("PICKED_UP", "Picked up"),
                            ("DISPATCHED", "Dispatched"),
                            ("DELIVERED", "Delivered"),
                            ("CONCLUDED", "Concluded"),
                            ("CANCELLED", "Cancelled"),
                        ],
                        default="CREATED",
                        max_length=30,
                        verbose_name="status",
                    ),
                ),
                (
                    "pickup_area",
                    models.CharField(blank=True, max_length=50, verbose_name="pickup area"),
                ),
                (
                    "cancellation_code",
                    models.CharField(
                        choices=[
                            ("CONSUMER_CANCELLATION_REQUESTED", "The customer gave up"),
                            ("UNAVAILABLE_ITEM", "An item is unavailable"),
                            ("DELIVERY_PROBLEM", "Problem with the delivery"),
                            ("OTHER_CANCELLATION_REASON", "Another reason"),
                        ],
                        default="OTHER_CANCELLATION_REASON",
                        editable=False,
                        max_length=50,
                    ),
                ),
                (
                    "cancellation_reason",
                    models.CharField(blank=True, editable=False, max_length=300),
                ),
                ("created_at", models.DateTimeField(auto_now_add=True, verbose_name="placed at")),
            ],
            options={
                "verbose_name": "order",
                "verbose_name_plural": "orders",
            },
        ),
        migrations.CreateModel(
            name="CancellationRequest",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                (
                    "made_by",
                    models.CharField(
                        choices=[("customer", "The customer"), ("store", "The store")],
                        max_length=10,
                        verbose_name="made by",
                    ),
                ),
                (
                    "code",
                    models.CharField(
                        choices=[
                            ("CONSUMER_CANCELLATION_REQUESTED", "The customer gave up"),
                            ("UNAVAILABLE_ITEM", "An item is unavailable"),
                            ("DELIVERY_PROBLEM", "Problem with the delivery"),
                            ("OTHER_CANCELLATION_REASON", "Another reason"),
                        ],
                        max_length=50,
                        verbose_name="kind",
                    ),
                ),
                ("reason", models.CharField(max_length=300, verbose_name="reason")),
                (
                    "accepted",
                    models.BooleanField(editable=False, null=True, verbose_name="accepted"),
                ),
                (
                    "order",
                    models.ForeignKey(
                        on_delete=django.db.models.deletion.CASCADE,
                        to="restaurant.order",
                        verbose_name="order",
                    ),
                ),
            ],
            options={
                "verbose_name": "cancellation request",
                "verbose_name_plural": "cancellation requests",
            },
        ),
        migrations.CreateModel(
            name="Store",
            fields=[
                (
                    "id",
                    models.BigAutoField(
                        auto_created=True, primary_key=True, serialize=False, verbose_name="ID"
                    ),
                ),
                ("name", models.CharField(max_length=100, verbose_name="name")),
                (
                    "members",
                    models.ManyToManyField(
                        blank=True, to=settings.AUTH_USER_MODEL, verbose_name="members"
                    ),
                ),
            ],
            options={
                "verbose_name": "store",
                "verbose_name_plural": "stores",
            },
        ),
        migrations.AddField(
            model_name="order",
            name="store",
            field=models.ForeignKey(
                on_delete=django.db.models.deletion.PROTECT,
                to="restaurant.store",
                verbose_name="store",
            ),
        ),
    ]
