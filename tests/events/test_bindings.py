import json
from decimal import Decimal

import pytest
from django.core import serializers as fixtures
from django.core.exceptions import FieldDoesNotExist, ImproperlyConfigured
from django.db import transaction
from django.db.models import F
from django.db.models.signals import post_delete, post_save, pre_save
from django.dispatch import Signal
from rest_framework import serializers

from django_webhooks import InvalidEventData
from django_webhooks.models import Delivery
from tests.shop.models import FeaturedProduct, Product, Store, Tag
from tests.support.threads import together


class ProductSerializer(serializers.ModelSerializer):
    tags = serializers.StringRelatedField(many=True)

    class Meta:
        model = Product
        fields = ["name", "stock", "tags"]


@pytest.fixture
def bind(request, declare):
    """Every behaviour holds under autocommit, and the same inside a TestCase's transaction."""
    request.getfixturevalue(request.param)
    request.getfixturevalue("subscribe")()

    def bind(name="product.saved", tenant=None, **options):
        type_ = declare(name, serializer=ProductSerializer, tenant=tenant)
        type_.emit_on(post_save, sender=Product, **options)

    return bind


def pytest_generate_tests(metafunc):
    if "bind" in metafunc.fixturenames:
        modes = [
            pytest.param("transactional_db", marks=pytest.mark.django_db(transaction=True)),
            pytest.param("db", marks=pytest.mark.django_db),
        ]
        metafunc.parametrize("bind", modes, indirect=True)


def emitted(key="name"):
    return [d.event.data[key] for d in Delivery.objects.order_by("pk")]


def emitted_types():
    return list(Delivery.objects.order_by("pk").values_list("event__type", flat=True))


def test_each_save_in_its_own_transaction_emits(bind):
    bind()
    product = Product.objects.create(name="one")
    product.name = "two"
    product.save()
    assert emitted() == ["one", "two"]


def test_two_saves_in_one_transaction_emit_the_last_state_once(bind):
    bind()
    with transaction.atomic():
        product = Product.objects.create(name="one")
        Product.objects.create(name="other")
        product.name = "two"
        product.save()
    assert emitted() == ["two", "other"]


@pytest.mark.parametrize("from_far_side", [False, True])
def test_a_many_to_many_change_rewrites_the_uncommitted_event(bind, from_far_side):
    bind()
    tag = Tag.objects.create(name="new")
    with transaction.atomic():
        product = Product.objects.create()
        tag.product_set.add(product) if from_far_side else product.tags.set([tag])
    product.tags.clear()
    assert emitted("tags") == [["new"]]


def test_a_save_after_a_rolled_back_savepoint_still_emits(bind):
    product = Product.objects.create()
    bind()
    with transaction.atomic():
        with transaction.atomic():
            product.name = "undone"
            product.save()
            transaction.set_rollback(True)
        product.name = "kept"
        product.save()
    assert emitted() == ["kept"]


def test_a_rolled_back_rewrite_leaves_the_earlier_state(bind):
    bind()
    with transaction.atomic():
        product = Product.objects.create(name="kept")
        with transaction.atomic():
            product.name = "undone"
            product.save()
            transaction.set_rollback(True)
    assert emitted() == ["kept"]


def test_a_save_in_an_on_commit_callback_is_a_new_event(transactional_db, declare, subscribe):
    subscribe()
    declare("product.saved", serializer=ProductSerializer).emit_on(post_save, sender=Product)
    product = Product(name="one")

    def rename():
        product.name = "two"
        product.save()

    with transaction.atomic():
        transaction.on_commit(rename)
        product.save()
    assert emitted() == ["one", "two"]


def test_listing_unlisting_and_listing_again_ends_with_listed(bind):
    product = Product.objects.create()
    bind("listed", fields=["listed"], when=lambda instance, **_: instance.listed)
    bind("unlisted", fields=["listed"], when=lambda instance, **_: not instance.listed)
    with transaction.atomic():
        for product.listed in (True, False, True):
            product.save()
    assert emitted_types() == ["listed", "unlisted", "listed"]


def test_an_object_moved_to_another_tenant_leaks_nothing_to_the_first(bind, subscribe):
    first, second = Store.objects.create(), Store.objects.create()
    subscribe(tenant=first)
    subscribe(tenant=second)
    bind(tenant="store")
    with transaction.atomic():
        product = Product.objects.create(store=first, name="first's")
        product.store, product.name = second, "second's"
        product.save()
    assert [(d.tenant.key, d.event.data["name"]) for d in Delivery.objects.order_by("pk")] == [
        (f"shop.store:{first.pk}", "first's"),
        (f"shop.store:{second.pk}", "second's"),
    ]


def test_fields_emit_only_on_a_change_and_give_the_previous_values(bind):
    seen = []
    bind(fields=["price"], when=lambda previous, **_: seen.append(previous) or True)
    product = Product.objects.create(price=Decimal("1.50"))
    product.name, product.price = "same price, typed as text", "1.5"
    product.save()
    product.price = 2
    product.save(update_fields=["name"])
    product.save()
    assert seen == [{"price": None}, {"price": Decimal("1.50")}]
    assert len(emitted()) == 2


def test_an_expression_is_emitted_as_the_value_it_stored(bind):
    product = Product.objects.create(stock=5)
    bind(fields=["stock"])
    product.stock = F("stock") - 1
    product.save()
    assert emitted("stock") == [4]


def test_concurrent_saves_of_one_change_emit_it_once(transactional_db, declare, subscribe):
    subscribe()
    pk = Product.objects.create().pk
    type_ = declare("listed", serializer=ProductSerializer)
    type_.emit_on(post_save, sender=Product, fields=["listed"])
    together(*[Product(pk=pk, listed=True).save for _ in range(4)])
    assert emitted_types() == ["listed"]


def test_a_save_whose_event_fails_is_undone_with_it(bind):
    bind(tenant="store")
    product = Product()
    with pytest.raises(InvalidEventData):
        product.save()
    assert not Product.objects.exists()
    assert product.pk is None


def test_a_save_through_a_proxy_emits(bind):
    bind()
    FeaturedProduct.objects.create(name="one")
    assert emitted() == ["one"]


def test_loading_fixtures_emits_nothing(bind):
    bind(fields=["name"])
    tag = Tag.objects.create()
    fixture = [{"model": "shop.product", "pk": 1, "fields": {"name": "one", "tags": [tag.pk]}}]
    for loaded in fixtures.deserialize("json", json.dumps(fixture)):
        loaded.save()
    assert Product.objects.exists()
    assert emitted() == []


def test_a_deletion_emits(declare, subscribe, monkeypatch):
    class TagSerializer(serializers.Serializer):
        name = serializers.CharField()

    subscribe()
    monkeypatch.setattr(post_delete, "receivers", list(post_delete.receivers))
    declare("tag.deleted", serializer=TagSerializer).emit_on(post_delete, sender=Tag)
    Tag.objects.create(name="old").delete()
    post_delete.sender_receivers_cache.clear()
    assert emitted() == ["old"]


def test_a_hosts_signal_emits_its_object_or_else_its_arguments(declare, subscribe):
    subscribe()
    sold, searched = Signal(), Signal()
    declare("sold", serializer=ProductSerializer).emit_on(sold, sender=Product)
    declare("searched").emit_on(searched, sender=None, when=lambda name, **_: name)
    sold.send(Product, product=Product.objects.create(name="one"), quantity=2)
    searched.send("page", name="")
    searched.send("page", name="two")
    assert emitted() == ["one", "two"]


@pytest.mark.parametrize(
    ("signal", "fields"),
    [
        (post_save, ["nmae"]),
        (post_save, ["tags"]),
        (post_save, "name"),
        (post_delete, ["name"]),
        (pre_save, None),
    ],
)
def test_a_binding_that_could_not_work_is_refused(ping, signal, fields):
    with pytest.raises((ImproperlyConfigured, FieldDoesNotExist)):
        ping.emit_on(signal, sender=Product, fields=fields)
