"""Scenarios in plain Django, put through the oracle. tests/hosts has those with packages."""

from contextlib import suppress
from contextvars import ContextVar
from copy import deepcopy
from pickle import dumps, loads

import pytest
from django.db import IntegrityError, connection, transaction
from django.db.models.signals import m2m_changed, post_delete, post_save, pre_delete
from rest_framework.serializers import CharField, SerializerMethodField, StringRelatedField

from tests.shop.models import Bistro, Campaign, Invoice, Line, Order, Product, Store, Tag
from tests.support.oracle import ATOMIC
from tests.support.scenarios import change, folded, showing, types, values

OrderSerializer = showing(
    Order,
    "number",
    "status",
    "note",
    courier=CharField(source="courier.name", default=None),
    lines=StringRelatedField(many=True),
)
LineSerializer = showing(Line, "name", order=CharField(source="order.note"))


def an_order():
    Order.objects.create(note="mine", courier=Store.objects.create(name="Van"))


def test_what_an_override_of_save_writes_after_the_row_is_in_the_event(oracle):
    oracle.bind("invoice.saved", post_save, Invoice, showing(Invoice, "number"))
    events = oracle.run(lambda: change(Invoice.objects.create(text="first"), text="second").pk)
    assert values(events, "number") == folded(oracle, ["1/first", "1/second"])


def test_what_a_receiver_writes_after_the_row_is_in_the_event(oracle, connect):
    @connect(post_save, Order)
    def complete(instance, **kwargs):
        Order.objects.filter(pk=instance.pk).update(number="A1")
        instance.lines.create(name="bag")

    oracle.bind("order.saved", post_save, Order, OrderSerializer)
    events = oracle.run(lambda: Order.objects.create().pk)
    assert values(events, "number", "lines") == [("A1", ["bag"])]


def test_data_that_only_a_receiver_makes_valid_is_sent(oracle, connect):
    @connect(post_save, Order)
    def assign(instance, **kwargs):
        Order.objects.update(courier=Store.objects.create(name="Van"))

    strict = showing(Order, name=SerializerMethodField())
    strict.get_name = lambda self, order: order.courier.name
    oracle.bind("order.saved", post_save, Order, strict)
    assert values(oracle.run(lambda: Order.objects.create().pk), "name") == ["Van"]


@pytest.mark.parametrize("fields", [None, ["note", "courier"]])
def test_the_last_event_has_no_courier_once_that_is_deleted(oracle, fields):
    @transaction.atomic
    def note_then_delete_courier():
        change(Order.objects.get(), note="ring twice")
        return Store.objects.get().delete()

    oracle.bind("order.saved", post_save, Order, OrderSerializer, fields=fields)
    events = oracle.run(note_then_delete_courier, given=an_order)
    assert values(events, "courier") == (["Van", None] if fields else [None])


@pytest.mark.skipif(not connection.features.can_defer_constraint_checks, reason="no deferred keys")
@pytest.mark.parametrize("fields", [None, ["name"]])
def test_a_row_may_be_saved_twice_before_the_one_that_it_refers_to(oracle, fields):
    @transaction.atomic
    def line_first():
        change(Line.objects.create(order_id=7, name="tea"), name="coffee")
        Order.objects.create(pk=7, note="late")

    oracle.bind("line.saved", post_save, Line, LineSerializer, fields=fields)
    events = oracle.run(line_first)
    assert values(events, "name") == (["tea", "coffee"] if fields else ["coffee"])


@pytest.mark.parametrize("deletion_is_bound", [False, True])
@pytest.mark.parametrize("fields", [False, True])
@pytest.mark.parametrize("how", ["itself", "queryset", "cascade"])
@pytest.mark.parametrize("model", [Order, Line], ids=["with children", "without"])
def test_a_row_that_is_saved_and_deleted_has_its_event(
    oracle, caplog, model, how, fields, deletion_is_bound
):
    field = "note" if model is Order else "name"

    @transaction.atomic
    def save_and_delete():
        instance = change(model.objects.get(), **{field: "last"})
        doomed = {"itself": instance, "queryset": model.objects.all()}
        return doomed.get(how, Order.objects.all()).delete()

    serializer = OrderSerializer if model is Order else LineSerializer
    oracle.bind("saved", post_save, model, serializer, fields=[field] if fields else None)
    if deletion_is_bound:
        oracle.bind("deleted", post_delete, model, serializer)
    events = oracle.run(save_and_delete, given=lambda: Order.objects.create().lines.create())
    assert types(events) == (["saved", "deleted"] if deletion_is_bound else ["saved"])
    assert set(values(events, field)) == {"last"}
    assert caplog.records == []


def test_a_raw_rollback_to_a_savepoint_takes_its_events_with_it(oracle):
    @transaction.atomic
    def undo_by_hand():
        Order.objects.create(note="kept")
        with connection.cursor() as cursor:
            cursor.execute("SAVEPOINT by_hand")
            change(Order.objects.get(), note="undone")
            Order.objects.create(note="undone")
            cursor.execute("/* a comment */ ROLLBACK TO SAVEPOINT by_hand")

    oracle.bind("order.noted", post_save, Order, OrderSerializer, fields=["note"])
    assert values(oracle.run(undo_by_hand), "note") == ["kept"]


@pytest.fixture
def procedure(transactional_db):
    if connection.vendor == "sqlite":
        pytest.skip("no procedures")
    update = "UPDATE shop_order SET note = 'by procedure'"
    kind, body = {
        "postgresql": ("FUNCTION", f"RETURNS void LANGUAGE sql AS $${update}$$"),
        "mysql": ("PROCEDURE", update),
    }[connection.vendor]
    connection.cursor().execute(f"CREATE {kind} renote() {body}")
    yield "renote"
    connection.cursor().execute(f"DROP {kind} renote")


@pytest.mark.parametrize("fields", [None, ["status"], ["status", "note"]])
def test_what_a_procedure_writes_is_in_the_last_event(oracle, procedure, fields):
    @transaction.atomic
    def pay_and_call():
        change(Order.objects.get(), status="paid")
        with connection.cursor() as cursor:
            cursor.callproc(procedure)

    oracle.bind("order.saved", post_save, Order, OrderSerializer, fields=fields)
    assert values(oracle.run(pay_and_call, given=an_order), "note")[-1] == "by procedure"


def test_a_dangling_key_raises_what_it_does_unbound(oracle):
    @transaction.atomic
    def dangle():
        Line.objects.create(order_id=404)

    if oracle.mode != ATOMIC:
        pytest.skip("`TestCase` checks keys only when the test ends.")
    oracle.bind("line.saved", post_save, Line, showing(Line, "name"))
    assert oracle.run(dangle, raises=IntegrityError) == []


def test_a_receivers_error_leaves_the_same_rows(oracle, connect):
    connect(post_save, Order)(lambda instance, **_: instance.note == "boom" and 1 / 0)

    def carry_on():
        with suppress(ZeroDivisionError):
            Order.objects.create(note="boom")
        return Order.objects.create(note="fine").pk

    oracle.bind("order.saved", post_save, Order, OrderSerializer)
    assert values(oracle.run(carry_on), "note") == ["boom", "fine"]


def test_a_relation_changed_from_both_sides_ends_with_the_truth(oracle):
    def tag():
        product = Product.objects.create()
        product.tags.add(Tag.objects.create(name="a"))
        Tag.objects.create(name="b").product_set.add(product)
        Tag.objects.get(name="a").product_set.clear()

    serializer = showing(Product, tags=StringRelatedField(many=True))
    oracle.bind("tagged", m2m_changed, Product, serializer, sender=Product.tags.through)
    assert values(oracle.run(tag), "tags") == folded(oracle, [["a"], ["a", "b"], ["b"]])


def test_an_event_is_made_with_the_context_variables_of_its_change(oracle):
    region = ContextVar("region", default="none")

    @transaction.atomic
    def in_two_regions():
        for name in ("north", "south"):
            token = region.set(name)
            Order.objects.create()
            region.reset(token)

    serializer = showing(Order, region=SerializerMethodField())
    serializer.get_region = lambda self, order: region.get()
    oracle.bind("order.saved", post_save, Order, serializer)
    assert values(oracle.run(in_two_regions, current=False), "region") == ["north", "south"]


@pytest.mark.parametrize("signal", [post_save, pre_delete, post_delete])
def test_a_receiver_may_copy_and_pickle_its_instance(oracle, connect, signal):
    connect(signal, Order)(lambda instance, **_: loads(dumps(deepcopy(instance))))
    oracle.bind("saved", post_save, Order, OrderSerializer)
    oracle.bind("deleted", post_delete, Order, OrderSerializer)
    assert types(oracle.run(lambda: Order.objects.create().delete())) == ["saved", "deleted"]


def test_a_key_of_the_wrong_type_raises_what_it_does_unbound(oracle):
    oracle.bind("order.saved", post_save, Order, OrderSerializer, fields=["note"])
    assert oracle.run(lambda: Order(pk="one").save(), raises=ValueError) == []


def test_a_row_that_gains_a_multi_table_child_keeps_the_event_that_it_was_owed(oracle):
    @transaction.atomic
    def open_then_promote():
        Bistro(store_ptr=Store.objects.create(name="first"), name="second").save()

    def is_first(instance, **kwargs):
        return instance.name == "first"

    oracle.bind("store.opened", post_save, Store, showing(Store, "name"), when=is_first)
    assert values(oracle.run(open_then_promote), "name") == ["second"]


def test_a_relation_that_refers_to_another_column_emits_the_right_object(oracle):
    def crossed_codes():
        Campaign.objects.create(code=2)
        Campaign.objects.create(code=1)

    def place_and_clear():
        store = Store.objects.create(name="Van")
        store.campaign_set.add(Campaign.objects.get(code=2))
        store.campaign_set.clear()

    serializer = showing(Campaign, "code", stores=StringRelatedField(many=True))
    oracle.bind("placed", m2m_changed, Campaign, serializer, sender=Campaign.stores.through)
    events = oracle.run(place_and_clear, given=crossed_codes)
    assert values(events, "code", "stores") == folded(oracle, [(2, ["Van"]), (2, [])])
