"""Bindings to signals other than Django's own model signals."""

import pytest
from django.core.exceptions import FieldDoesNotExist, ImproperlyConfigured
from django.db import models, transaction
from django.db.models.signals import m2m_changed, post_delete, post_init, post_save, pre_save
from django.dispatch import Signal
from rest_framework import serializers

from django_webhooks.checks.declarations import check_event_types
from django_webhooks.events import failures
from django_webhooks.testing import Sandbox
from tests.events.reading import emitted, emitted_types, history
from tests.shop.models import AbstractOrder, Bundle, Order, Product, Store, Tag

pytestmark = pytest.mark.usefixtures("either_mode")


class Named(serializers.Serializer):
    name = serializers.CharField()


class Broken(serializers.Serializer):
    def to_representation(self, instance):
        raise KeyError("private")


@pytest.fixture
def signal():
    return Signal()


def test_a_signal_emits_its_object_or_else_its_arguments(bind_order, signal):
    bind_order("sold", signal=signal, sender=Product, declared={"serializer": Named})
    bind_order("searched", signal=signal, sender="page", when=lambda name, **_: name)
    product = Product.objects.create(name="one")
    product.name = "never saved"
    signal.send(Product, product=product, quantity=2)
    signal.send(Product, instance=Product(name="has no row"))
    signal.send("page", name="")
    signal.send("page", name="two")
    assert emitted() == ["one", "has no row", "two"]


def test_senders_cover_their_subclasses_and_no_other_model(bind_order, signal):
    senders = [Product, Bundle, "shop.Store"]
    type_ = bind_order("seen", signal=signal, sender=senders, declared={"serializer": Named})
    for model in (Bundle, Store, Tag):
        signal.send(model, instance=model.objects.create(name=model.__name__))
    assert emitted() == ["Bundle", "Store"]
    assert type_.senders == [Product, Bundle, Store]


def test_a_list_of_senders_works_for_saves_too(bind_order):
    bind_order("saved", sender=[Product, Bundle, Tag], declared={"serializer": Named})
    for model in (Bundle, Store, Tag):
        model.objects.create(name=model.__name__)
    assert emitted() == ["Bundle", "Tag"]


def test_a_model_is_found_among_the_arguments_when_a_helper_sends(bind_order, signal):
    bind_order("order.placed", signal=signal)
    with transaction.atomic():
        order = Order.objects.create()
        signal.send(object(), store=Store.objects.create(), order=order)
        signal.send(object(), store=Store.objects.get())
        order.lines.create(name="tea")
    assert emitted("lines") == [["tea"]]


def test_repeats_fold_unless_they_say_different_things(bind_order, signal):
    bind_order("order.moved", signal=signal)
    with transaction.atomic():
        order = Order.objects.create()
        for order.status in ("paid", "paid", "cancelled"):
            order.save()
            signal.send(order, order=order, to=order.status)
    assert emitted("status") == ["paid", "cancelled"]


def test_an_object_deleted_after_its_signal_is_sent_as_it_stood(bind_order, signal):
    bind_order("order.placed", signal=signal)
    with transaction.atomic():
        order = Order.objects.create()
        signal.send(Order, instance=order)
        order.lines.create(name="tea")
        order.delete()
    assert history("lines") == [("order.placed", ["tea"])]


def test_post_save_sent_by_hand_emits(bind_order):
    bind_order("order.paid", "paid")
    [order] = Order.objects.bulk_create([Order(pk=1, status="paid")])
    post_save.send(Order, instance=order, created=True)
    order.save()
    assert history() == [("order.paid", "paid")]


def test_an_error_after_the_commit_is_reported_and_the_host_goes_on(bind_order, signal, caplog):
    bind_order("broken", signal=signal, declared={"serializer": Broken})
    bind_order("sound", signal=signal)
    order = Order.objects.create()
    signal.send(Order, instance=order)

    [record], [problem] = caplog.records, failures.problems()
    assert record.levelname == "ERROR"
    for text in (record.getMessage(), problem):
        assert f"broken for shop.order:{order.pk}" in text
        assert "KeyError" in text
    assert emitted_types() == ["sound"]


@pytest.mark.parametrize("around", [transaction.atomic, Sandbox])
def test_an_error_raises_in_a_transaction_and_in_the_sandbox(bind_order, signal, around):
    bind_order("broken", signal=signal, declared={"serializer": Broken})
    order = Order.objects.create()
    with pytest.raises(KeyError), around():
        signal.send(Order, instance=order)
    assert failures.problems() == []


@pytest.mark.parametrize(
    ("signal", "options"),
    [
        (post_save, {"fields": ["nmae"]}),
        (post_save, {"fields": ["tags"]}),
        (post_save, {"fields": "name"}),
        (post_save, {"fields": []}),
        (post_save, {"sender": []}),
        (post_save, {"sender": None}),
        (post_save, {"sender": Product.tags.through}),
        (post_save, {"when": True}),
        (post_delete, {"fields": ["name"]}),
        (pre_save, {}),
        (post_init, {}),
        (m2m_changed, {}),
        (Signal(), {"sender": "shop.Prodcut"}),
        ("post_save", {}),
    ],
)
def test_a_binding_that_could_not_work_is_refused(declare, signal, options):
    with pytest.raises((ImproperlyConfigured, FieldDoesNotExist)):
        declare("saved", serializer=Named).emit_on(signal, **{"sender": Product, **options})


def test_a_check_names_an_abstract_sender_that_nothing_inherits_from(declare, signal):
    class Unused(models.Model):
        class Meta:
            abstract = True

    declare("used", serializer=Named).emit_on(signal, sender=AbstractOrder)
    declare("unused", serializer=Named).emit_on(post_save, sender=Unused)
    [warning] = check_event_types()
    assert (warning.id, "'unused'" in warning.msg) == ("django_webhooks.W033", True)
