"""An event is read from the database, and the host's cache stays right."""

import pytest
from django.apps import apps
from django.db import connection, transaction
from django.db.models.signals import post_delete, post_save
from rest_framework.serializers import SerializerMethodField

from django_webhooks import ChangesField, InvalidEventData, subscribe
from tests.hosts.projects.caches.models import Line, Order
from tests.support.scenarios import change, folded, showing, values

OrderSerializer = showing(Order, "status", "note", "lines", changes=ChangesField())


@pytest.fixture
def an_order(empty_cache):
    def an_order():
        empty_cache()
        Line.objects.create(order=Order.objects.create())

    return an_order


def behind_the_caches_back(assignment):
    """Writes as another program would, past all of Django's cursors."""
    connection.ensure_connection()
    connection.connection.cursor().execute(f"UPDATE caches_order SET {assignment}")


def test_the_host_does_cache(transactional_db, an_order):
    an_order()
    Order.objects.get()
    behind_the_caches_back("note = 'unseen'")
    assert Order.objects.get().note == ""


def test_each_save_emits_its_own_state(oracle, an_order):
    def move_on():
        change(Order.objects.get(pk=1), status="paid")
        change(Order.objects.get(pk=1), status="sent")
        return Order.objects.get(pk=1).status

    oracle.bind("order.saved", post_save, Order, OrderSerializer)
    assert values(oracle.run(move_on, given=an_order), "status") == folded(oracle, ["paid", "sent"])


def test_previous_values_do_not_come_from_the_cache(oracle, an_order):
    def move_on():
        order = change(Order.objects.get(pk=1), status="paid")
        Order.objects.get(pk=1)
        behind_the_caches_back("status = 'held'")
        change(order, status="sent")

    oracle.bind("order.moved", post_save, Order, OrderSerializer, fields=["status"])
    events = oracle.run(move_on, given=an_order)
    assert values(events, "changes")[-1] == {"status": {"old": "held", "new": "sent"}}


def test_a_deleted_row_does_not_come_from_the_cache(oracle, an_order):
    def delete():
        order = Order.objects.get(pk=1)
        behind_the_caches_back("note = 'unseen'")
        return order.delete()

    oracle.bind("order.deleted", post_delete, Order, OrderSerializer)
    assert values(oracle.run(delete, given=an_order), "note", "lines") == [("unseen", [1])]


def test_a_rollback_leaves_nothing_in_the_cache(oracle, an_order):
    def undo():
        with transaction.atomic():
            change(Order.objects.get(pk=1), status="paid")
            transaction.set_rollback(True)
        return Order.objects.get(pk=1).status

    oracle.bind("order.moved", post_save, Order, OrderSerializer, fields=["status"])
    assert oracle.run(undo, given=an_order) == []


def test_the_cache_still_works_after_an_event_that_cannot_be_made(
    transactional_db, an_order, declare
):
    class Unsendable(SerializerMethodField):
        def to_representation(self, order):
            return float("nan") if order.status == "broken" else 0

    an_order()
    subscribe(url="https://127.0.0.1:1/")
    saved = declare("order.saved", serializer=showing(Order, total=Unsendable()))
    saved.emit_on(post_save, sender=Order)
    with pytest.raises(InvalidEventData), transaction.atomic():
        change(Order.objects.get(pk=1), status="broken")
    assert Order.objects.get(pk=1).status == "new"

    change(Order.objects.get(pk=1), status="paid")
    assert Order.objects.get(pk=1).status == "paid"
    if apps.is_installed("cacheops"):
        behind_the_caches_back("note = 'unseen'")
        assert Order.objects.get(pk=1).note == "", "It takes the transaction to be still open."
