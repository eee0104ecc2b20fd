"""`watching()`, and what a large transaction costs."""

import tracemalloc
from contextlib import suppress

import pytest
from django.db import connection, transaction
from django.db.models.signals import post_delete, post_save
from django.test.utils import CaptureQueriesContext
from rest_framework.serializers import CharField, Serializer, StringRelatedField

from django_webhooks import ChangesField, muted, watching
from django_webhooks.models import Delivery
from tests.events.reading import history
from tests.shop.models import Bundle, Kiosk, Line, Order, Product, Sale, Seat
from tests.support.scenarios import change, showing, values

OrderSerializer = showing(
    Order, "status", "note", lines=StringRelatedField(many=True), changes=ChangesField()
)


class SeatSerializer(Serializer):
    status = CharField()


def three_orders():
    for status in ("new", "paid", "new"):
        Order.objects.create(status=status).lines.create(name="tea")


def by_update():
    Order.objects.filter(status="new").update(status="paid")


def by_bulk_update():
    Order.objects.bulk_update([Order(pk=pk, status="paid") for pk in (1, 2, 3)], ["status"])


def by_sql():
    connection.cursor().execute("UPDATE shop_order SET status = 'paid'")


def by_saves():
    for order in Order.objects.order_by("pk"):
        change(order, status="paid")


@pytest.mark.parametrize("pay", [by_update, by_bulk_update, by_sql, by_saves])
def test_each_changed_row_emits_as_if_it_had_been_saved(oracle, pay):
    def pay_all():
        with watching(Order.objects.filter(status="new").order_by("pk")):
            pay()

    def was_new(instance, previous, **kwargs):
        return (previous["status"], instance.status) == ("new", "paid")

    oracle.bind("order.paid", post_save, Order, OrderSerializer, fields=["status"], when=was_new)
    events = oracle.run(pay_all, given=three_orders)
    assert values(events, "id") == [1, 3]
    assert values(events, "changes") == [{"status": {"old": "new", "new": "paid"}}] * 2


def test_a_row_that_did_not_change_emits_nothing(oracle):
    def note_one():
        with watching(Order.objects.all()):
            Order.objects.filter(pk=2).update(note="ring")

    oracle.bind("order.saved", post_save, Order, OrderSerializer)
    assert values(oracle.run(note_one, given=three_orders), "id") == [2]


def test_a_change_before_a_save_is_judged_first(oracle):
    def pay_then_cancel():
        with watching(Order.objects.filter(pk=1)):
            by_update()
            change(Order.objects.get(pk=1), status="cancelled")

    oracle.bind("order.moved", post_save, Order, OrderSerializer, fields=["status"])
    assert values(oracle.run(pay_then_cancel, given=three_orders), "status") == [
        "paid",
        "cancelled",
    ]


@pytest.mark.parametrize("raw", [False, True])
def test_deleted_rows_emit_once_with_their_relations(oracle, raw):
    def delete():
        with watching(Order.objects.order_by("pk")), connection.cursor() as cursor:
            if raw:
                cursor.execute("DELETE FROM shop_line WHERE order_id = 2")
                cursor.execute("DELETE FROM shop_order WHERE id = 2")
            else:
                Order.objects.filter(pk=2).delete()

    oracle.bind("order.deleted", post_delete, Order, OrderSerializer)
    assert values(oracle.run(delete, given=three_orders), "id", "lines") == [(2, ["tea"])]


def test_an_error_undoes_the_block_and_its_events(oracle):
    def fail():
        with suppress(ZeroDivisionError), watching(Order.objects.all()):
            by_saves()
            raise ZeroDivisionError
        return Order.objects.filter(status="paid").count()

    oracle.bind("order.saved", post_save, Order, OrderSerializer)
    assert oracle.run(fail, given=three_orders) == []


def test_muting_covers_what_is_watched(oracle):
    def quietly():
        with muted(), watching(Order.objects.all()):
            by_update()

    oracle.bind("order.saved", post_save, Order, OrderSerializer)
    assert oracle.run(quietly, given=three_orders, current=False) == []


def test_a_slice_or_a_join_may_be_watched(oracle):
    def pay_some():
        with watching(Order.objects.filter(lines__name="tea").distinct().order_by("pk")[:1]):
            by_update()

    oracle.bind("order.saved", post_save, Order, OrderSerializer)
    assert values(oracle.run(pay_some, given=three_orders, current=False), "id") == [1]


def test_a_watched_row_may_be_saved_as_its_multi_table_child(oracle):
    def rename():
        with watching(Product.objects.all()):
            change(Bundle.objects.get(), name="renamed")

    oracle.bind("product.saved", post_save, Product, showing(Product, "name"))
    assert values(oracle.run(rename, given=Bundle.objects.create), "name") == ["renamed"]


def test_rows_with_a_composite_key_are_saved_watched_and_deleted(either_mode, bind_order):
    declared = {"serializer": SeatSerializer}
    bind_order("saved", sender=Seat, fields=["status"], declared=declared)
    bind_order("deleted", sender=Seat, signal=post_delete, declared=declared)
    with transaction.atomic():
        Seat.objects.create(row=1, number=1)
        Seat.objects.create(row=1, number=2)
    with watching(Seat.objects.all()):
        Seat.objects.filter(number=2).update(status="taken")
    Seat.objects.filter(number=2).delete()
    assert history() == [*[("saved", "free")] * 2, ("saved", "taken"), ("deleted", "taken")]


def test_a_thousand_composite_keys_can_be_read_together(db, bind_order):
    Seat.objects.bulk_create(Seat(row=row, number=1) for row in range(1000))
    bind_order("saved", sender=Seat, declared={"serializer": SeatSerializer})
    with watching(Seat.objects.all()):
        Seat.objects.update(status="taken")
    assert Delivery.objects.count() == 1000


def test_a_row_that_stays_need_not_be_fit_for_a_deletions_event(oracle):
    def remove_lines():
        with watching(Order.objects.all()):
            return Line.objects.all().delete()

    declared = {"tenant": "courier"}
    oracle.bind("order.deleted", post_delete, Order, OrderSerializer, declared=declared)
    assert oracle.run(remove_lines, given=three_orders) == []


def test_anything_but_a_queryset_is_refused():
    with pytest.raises(TypeError, match="takes a queryset, not Manager"), watching(Line.objects):
        pass


RECEIPT = 20_000


@pytest.fixture
def sales(transactional_db, bind_order):
    def sales(count):
        kiosk = Kiosk.objects.create(slug="main")
        new = (Sale(kiosk=kiosk, receipt="x" * RECEIPT) for _ in range(count))
        Sale.objects.bulk_create(new, batch_size=100)
        declared = {"serializer": showing(Sale, "note")}
        bind_order("sale.noted", sender=Sale, fields=["note"], declared=declared)

    return sales


def test_watching_takes_a_few_statements_for_each_thousand_rows(sales):
    sales(2500)
    with CaptureQueriesContext(connection) as queries, watching(Sale.objects.all()):
        Sale.objects.update(note="checked")
    assert Delivery.objects.count() == 2500
    assert len(queries) < 40


def test_a_transaction_keeps_no_row_that_it_has_saved(sales):
    sales(300)
    with transaction.atomic():
        tracemalloc.start()
        for pk in Sale.objects.values_list("pk", flat=True):
            change(Sale.objects.get(pk=pk), note="checked")
        kept, _ = tracemalloc.get_traced_memory()
        tracemalloc.stop()
    assert Delivery.objects.count() == 300
    assert kept < 300 * RECEIPT / 4
