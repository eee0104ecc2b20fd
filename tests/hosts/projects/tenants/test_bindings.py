"""An event is read in the schema of its change. Both schemas have an order with the key 1."""

from functools import partial

import pytest
from django.apps import apps
from django.db import connection, transaction
from django.db.models.signals import post_delete, post_save
from django_tenants.utils import schema_context
from rest_framework.serializers import SlugRelatedField

import django_webhooks
from tests.hosts.projects.tenants.orders.models import Order
from tests.support.scenarios import change, showing

SCHEMAS = ("acme", "globex")
OrderSerializer = showing(
    Order, "status", lines=SlugRelatedField("name", many=True, read_only=True)
)


@pytest.fixture(params=[False, True], ids=["always SET", "TENANT_LIMIT_SET_CALLS"])
def run(request, oracle, settings):
    """Runs a scenario, and gives each event's tenant, status and lines."""

    def run(scenario, signal=post_save, **options):
        declared = {"tenant": lambda order: connection.schema_name}
        oracle.bind("order.changed", signal, Order, OrderSerializer, declared=declared, **options)
        events = oracle.run(scenario, given=an_order_in_each)
        found = [(event.tenant, event.data["status"], event.data["lines"]) for event in events]
        return sorted(found, key=lambda event: event[0])

    settings.TENANT_LIMIT_SET_CALLS = request.param
    oracle.places = {name: partial(schema_context, name) for name in SCHEMAS}
    oracle.models = list(apps.get_app_config("orders").get_models())
    return run


def an_order_in_each():
    for name in SCHEMAS:
        with schema_context(name):
            Order.objects.create().lines.create(name=f"{name}'s")


def move(schema, status):
    with schema_context(schema):
        change(Order.objects.get(), status=status)


def test_a_transaction_may_commit_in_the_public_schema(run):
    def pay():
        with transaction.atomic():
            move("acme", "paid")
        return connection.schema_name

    assert run(pay) == [("acme", "paid", ["acme's"])]


def test_a_transaction_may_commit_in_another_tenants_schema(run):
    def pay():
        with schema_context("globex"):
            with transaction.atomic():
                move("acme", "paid")
            return Order.objects.get().lines.get().name

    assert run(pay) == [("acme", "paid", ["acme's"])]


def test_equal_keys_in_two_schemas_are_two_objects(run):
    def move_both():
        move("acme", "paid")
        move("globex", "sent")

    assert run(move_both) == [("acme", "paid", ["acme's"]), ("globex", "sent", ["globex's"])]


def test_kept_values_belong_to_their_schema(run):
    def move_both():
        move("acme", "paid")
        move("globex", "paid")
        move("acme", "sent")

    assert run(move_both, fields=["status"]) == [
        ("acme", "paid", ["acme's"]),
        ("acme", "sent", ["acme's"]),
        ("globex", "paid", ["globex's"]),
    ]


def test_a_deletion_leaves_the_other_schemas_event_alone(run):
    def pay_one_and_delete_the_other():
        move("acme", "paid")
        with schema_context("globex"):
            Order.objects.get().delete()

    assert run(pay_one_and_delete_the_other) == [("acme", "paid", ["acme's"])]


def test_a_deletion_goes_to_its_own_tenant(run):
    @schema_context("globex")
    def delete():
        return Order.objects.get().delete()

    assert run(delete, post_delete) == [("globex", "new", ["globex's"])]


def test_watching_stays_in_its_schema(run):
    def pay_all():
        with schema_context("acme"), django_webhooks.watching(Order.objects.all()):
            Order.objects.update(status="paid")

    assert run(pay_all, fields=["status"]) == [("acme", "paid", ["acme's"])]
