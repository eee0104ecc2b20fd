"""Events are made where their change was: on the primary, in its schema, and in its order."""

from threading import Event as Flag

import pytest
from django.db import connection, connections, transaction
from rest_framework.serializers import CharField, SerializerMethodField, StringRelatedField

from tests.events.reading import emitted
from tests.shop.models import Line, Order, Store, Tag
from tests.support.scenarios import change, showing
from tests.support.threads import needs_row_locks, together


def ensure_connection(db):
    if db.connection is None:
        db.connect()


OrderSerializer = showing(
    Order,
    "status",
    courier=CharField(source="courier.name", default=None),
    lines=StringRelatedField(many=True),
)


@pytest.fixture
def second_alias(transactional_db, monkeypatch):
    """Another connection to the same database, as a replica with no lag is."""
    monkeypatch.setitem(connections.settings, "second", connection.settings_dict)
    # A test case refuses every database that it did not list before this one was added.
    monkeypatch.setattr(type(connections["default"]), "ensure_connection", ensure_connection)
    yield "second"
    connections["second"].close()
    del connections["second"]


class ReadsFromReplica:
    def db_for_read(self, model, **hints):
        return "second"

    def db_for_write(self, model, **hints):
        return "default"

    def allow_relation(self, first, second, **hints):
        return True


class WebhooksApart:
    def db_for_write(self, model, **hints):
        return "second" if model._meta.app_label == "django_webhooks" else "default"

    db_for_read = db_for_write


def test_a_router_that_reads_from_a_replica_hides_nothing(second_alias, settings, bind_order):
    renamed = Store.objects.create(name="old")
    bind_order("order.saved", declared={"serializer": OrderSerializer})
    settings.DATABASE_ROUTERS = [ReadsFromReplica()]
    with transaction.atomic():
        change(renamed, name="renamed")
        Order.objects.create(courier=renamed).lines.create(name="tea")
        Order.objects.create(courier=Store.objects.create(name="new"))
    assert (emitted("courier"), emitted("lines")) == (["renamed", "new"], [["tea"], []])
    assert Order.objects.first()._state.db == "second"


class TagsElsewhere:
    def db_for_read(self, model, **hints):
        return "other" if model is Tag else None


class TagsAreNotMigrated(TagsElsewhere):
    def allow_migrate(self, db, app_label, model_name=None, **hints):
        return model_name != "tag"


class TagsAreReadOnly(TagsElsewhere):
    def db_for_write(self, model, **hints):
        if model is Tag:
            raise PermissionError


@pytest.mark.parametrize(
    ("router", "is_managed"),
    [(TagsElsewhere, False), (TagsAreNotMigrated, True), (TagsAreReadOnly, True)],
)
def test_a_table_that_only_a_read_only_database_has_is_read_there(
    db, other_database, settings, monkeypatch, bind_order, router, is_managed
):
    Tag.objects.using(other_database).create(name="legacy")
    monkeypatch.setattr(Tag._meta, "managed", is_managed)
    settings.DATABASE_ROUTERS = [router()]
    serializer = showing(Order, name=SerializerMethodField())
    serializer.get_name = lambda self, order: Tag.objects.get().name
    type_ = bind_order("order.saved", declared={"serializer": serializer})
    type_.emit(Order.objects.create())
    assert emitted() == ["legacy", "legacy"]


@needs_row_locks
def test_events_in_another_database_keep_the_order_of_their_changes(
    second_alias, settings, bind_order
):
    order = Order.objects.create()
    settings.DATABASE_ROUTERS = [WebhooksApart()]
    bind_order("order.saved", declared={"serializer": OrderSerializer})
    paid, shipped = Flag(), Flag()

    def pay():
        ours = connections["second"]
        commit = ours.commit

        def slow_commit():
            paid.set()
            shipped.wait(0.5)
            commit()

        ours.commit = slow_commit
        change(Order.objects.get(), status="paid")

    def ship():
        assert paid.wait(10)
        change(order, status="shipped")
        shipped.set()

    together(pay, ship)
    assert emitted("status") == ["paid", "shipped"]


@needs_row_locks
def test_a_rollback_in_our_database_loses_no_event_of_a_committed_row(
    second_alias, settings, bind_order
):
    settings.DATABASE_ROUTERS = [WebhooksApart()]
    bind_order("order.saved", declared={"serializer": OrderSerializer})
    with transaction.atomic("second"):
        Order.objects.create(status="paid")
        transaction.set_rollback(True, "second")
    assert emitted("status") == ["paid"]


@pytest.fixture
def schemas(transactional_db):
    if connection.vendor != "postgresql":
        pytest.skip("no schemas")

    def use(name):
        connection.cursor().execute(f"SET search_path = {name}, public")

    with connection.cursor() as cursor:
        for name in ("acme", "globex"):
            cursor.execute(f"CREATE SCHEMA {name}")
            for table in ("shop_order", "shop_line"):
                cursor.execute(f"CREATE TABLE {name}.{table} (LIKE public.{table} INCLUDING ALL)")
            use(name)
            Order.objects.create(pk=1).lines.create(name=f"{name}'s")
    yield use
    connection.cursor().execute("RESET search_path; DROP SCHEMA acme, globex CASCADE")


def test_equal_keys_in_two_schemas_are_two_objects(schemas, bind_order):
    bind_order("order.saved", declared={"serializer": OrderSerializer})
    with transaction.atomic():
        for name, status in (("acme", "paid"), ("globex", "cancelled")):
            schemas(name)
            change(Order.objects.get(), status=status)
        schemas("public")
    assert emitted("status") == ["paid", "cancelled"]
    assert emitted("lines") == [["acme's"], ["globex's"]]
    assert not Order.objects.exists()


def test_a_statement_stays_in_its_schema_though_an_event_is_made_before_it(schemas, bind_order):
    bind_order("order.saved", declared={"serializer": OrderSerializer})
    with transaction.atomic():
        schemas("acme")
        change(Order.objects.get(), status="paid")
        schemas("globex")
        Order.objects.get().delete()
    assert not Line.objects.exists()
    assert emitted("lines") == [["acme's"]]
