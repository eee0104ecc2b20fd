"""The oracle accepts a binding that keeps both rules, and notices each way of breaking them."""

import pytest
from django.db import IntegrityError
from django.db.models.signals import post_delete, post_save
from rest_framework import serializers

from django_webhooks import muted
from tests.shop.models import Line, Order, Tag


class OrderSerializer(serializers.ModelSerializer):
    lines = serializers.SlugRelatedField("name", many=True, read_only=True)

    class Meta:
        model = Order
        fields = ["id", "status", "lines"]


def an_order():
    Line.objects.create(order=Order.objects.create(number="1"), name="Tea")


def pay():
    order = Order.objects.get()
    order.status = "paid"
    order.save()


def test_it_returns_the_events(oracle):
    def pay_one_and_delete_another():
        pay()
        other = Order.objects.create(status="cancelled")
        other.lines.create(name="Milk")
        return other.delete()

    oracle.bind("order.paid", post_save, Order, OrderSerializer, when=is_paid)
    oracle.bind("order.deleted", post_delete, Order, OrderSerializer)
    assert oracle.run(pay_one_and_delete_another, given=an_order) == [
        ("order.paid", {"id": 1, "status": "paid", "lines": ["Tea"]}, None),
        ("order.deleted", {"id": 2, "status": "cancelled", "lines": ["Milk"]}, None),
    ]


def is_paid(instance, **kwargs):
    return instance.status == "paid"


def test_it_accepts_an_error_that_the_host_has_anyway(oracle):
    oracle.bind("order.saved", post_save, Order, OrderSerializer)
    events = oracle.run(
        lambda: Order.objects.create(number="1"), given=an_order, raises=IntegrityError
    )
    assert events == []


def test_it_notices_an_error_that_only_the_bound_run_has(oracle):
    oracle.bind("order.saved", post_save, Order, OrderSerializer, when=lambda **_: 1 / 0)
    with pytest.raises(AssertionError, match="Bound: ZeroDivisionError"):
        oracle.run(pay, given=an_order)


def test_it_notices_other_rows(oracle):
    oracle.bind(
        "order.saved", post_save, Order, OrderSerializer, when=lambda **_: Tag.objects.create()
    )
    with pytest.raises(AssertionError, match="The rows of"):
        oracle.run(pay, given=an_order)


def test_it_notices_a_lost_event(oracle):
    oracle.bind("order.saved", post_save, Order, OrderSerializer)
    with pytest.raises(AssertionError, match="No event for"):
        oracle.run(muted()(pay), given=an_order)


def test_it_notices_a_last_event_that_is_not_the_truth(oracle):
    class Telltale(OrderSerializer):
        status = serializers.SerializerMethodField()

        def get_status(self, order):
            return "in an event" if self.context else order.status

    oracle.bind("order.saved", post_save, Order, Telltale)
    with pytest.raises(AssertionError, match="The last event of Order 1"):
        oracle.run(pay, given=an_order)
