"""Two requests at once: no new deadlock, and the last event has what both did."""

from contextlib import nullcontext
from threading import Barrier
from threading import Event as Flag

import pytest
from django.db import transaction
from django.db.models.signals import m2m_changed, post_delete, post_save
from rest_framework.serializers import SerializerMethodField, StringRelatedField

from django_webhooks import watching
from tests.events.reading import emitted, history
from tests.shop.models import Line, Order, Product, Tag
from tests.support.scenarios import change, showing
from tests.support.threads import needs_row_locks, together, until_someone_waits_for_a_lock

pytestmark = [needs_row_locks, pytest.mark.usefixtures("transactional_db")]


def test_saving_a_line_and_its_order_while_another_deletes_it_is_no_deadlock(bind_order):
    order = Order.objects.create()
    line = order.lines.create(name="tea")
    bind_order("order.updated")
    bind_order("order.deleted", signal=post_delete)
    line_saved = Flag()

    @transaction.atomic
    def line_then_order():
        change(line, name="coffee")
        line_saved.set()
        until_someone_waits_for_a_lock()
        change(order, status="paid")

    together(line_then_order, lambda: line_saved.wait(10) and Order.objects.get().delete())
    assert history() == [("order.updated", "paid"), ("order.deleted", "paid")]
    assert emitted("lines") == [["coffee"], ["coffee"]]
    assert not Line.objects.exists()


@pytest.mark.parametrize("block", [nullcontext, transaction.atomic])
def test_the_last_event_has_the_tags_of_both_requests(bind_order, connect, block):
    product = Product.objects.create()
    serializer = showing(Product, tags=StringRelatedField(many=True))
    sender = Product.tags.through
    bind_order("tagged", signal=m2m_changed, sender=sender, declared={"serializer": serializer})
    both_added = Barrier(2)
    connect(m2m_changed, sender)(lambda action, **_: action == "post_add" and both_added.wait(10))

    def add(name):
        with block():
            product.tags.add(Tag.objects.create(name=name))

    together(lambda: add("a"), lambda: add("b"))
    assert sorted(emitted("tags")[-1]) == ["a", "b"]


@pytest.mark.parametrize("has_fields", [True, False])
def test_a_save_that_overtakes_a_slow_receiver_is_still_the_last(bind_order, connect, has_fields):
    order = Order.objects.create()
    paid, shipped = Flag(), Flag()

    @connect(post_save, Order)
    def linger(instance, **kwargs):
        if instance.status == "paid":
            paid.set()
            assert shipped.wait(10)

    def ship():
        assert paid.wait(10)
        change(Order.objects.get(), status="shipped")
        shipped.set()

    if has_fields:
        bind_order("order.paid", "paid")
        bind_order("order.shipped", "shipped")
    else:
        bind_order("order.saved")
    together(lambda: change(order, status="paid"), ship)
    assert emitted("status") == ["paid", "shipped"]


def test_the_last_event_has_a_watched_update_and_a_tag_that_is_added_meanwhile(bind_order):
    product = Product.objects.create()
    serialising, tagged = Flag(), Flag()

    def tags_of(self, product):
        names = [tag.name for tag in product.tags.all()]
        if not serialising.is_set():
            serialising.set()
            tagged.wait(0.5)
        return names

    serializer = showing(Product, "name", tags=SerializerMethodField())
    serializer.get_tags = tags_of
    saved = bind_order("saved", sender=Product, declared={"serializer": serializer})
    saved.emit_on(m2m_changed, sender=Product.tags.through)

    def rename():
        with watching(Product.objects.all()):
            Product.objects.update(name="renamed")

    def tag():
        assert serialising.wait(10)
        product.tags.add(Tag.objects.create(name="a"))
        tagged.set()

    together(rename, tag)
    assert (emitted("name")[-1], emitted("tags")[-1]) == ("renamed", ["a"])
