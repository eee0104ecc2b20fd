import json
from decimal import Decimal

import pytest
from django.core.management import call_command
from django.db import transaction
from django.db.models import F
from django.db.models.signals import m2m_changed, post_delete, post_save
from rest_framework import serializers

from django_webhooks import InvalidEventData
from django_webhooks.models import Delivery
from tests.events.reading import emitted, emitted_types
from tests.shop.models import Bistro, Bundle, FeaturedProduct, Product, Store, Tag
from tests.support.threads import together


class ProductSerializer(serializers.ModelSerializer):
    tags = serializers.StringRelatedField(many=True)

    class Meta:
        model = Product
        fields = ["name", "stock", "tags"]


@pytest.fixture
def bind(either_mode, declare, subscribe):
    subscribe()

    def bind(name="product.saved", tenant=None, **options):
        type_ = declare(name, serializer=ProductSerializer, tenant=tenant)
        type_.emit_on(post_save, sender=Product, **options)

    return bind


@pytest.fixture
def load(tmp_path):
    def load(fixture):
        path = tmp_path / "fixture.json"
        path.write_text(json.dumps(fixture))
        call_command("loaddata", path, verbosity=0)

    return load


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
def test_a_many_to_many_change_shows_in_the_event_of_its_transaction(bind, from_far_side):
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


def test_a_rolled_back_repeat_leaves_the_earlier_state(bind):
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


def test_loading_fixtures_emits_nothing(bind, load):
    bind(fields=["name"])
    tag = Tag.objects.create()
    fixture = [{"model": "shop.product", "pk": 1, "fields": {"name": "one", "tags": [tag.pk]}}]
    load(fixture)
    assert Product.objects.exists()
    assert emitted() == []


def test_a_receiver_that_saves_again_neither_loses_nor_repeats_a_change(bind):
    def save_again(instance, update_fields, **kwargs):
        if update_fields is None:
            instance.save(update_fields=["stock"])

    post_save.connect(save_again, sender=Product)
    post_save.receivers.insert(0, post_save.receivers.pop())
    bind(fields=["name"])
    product = Product.objects.create(name="one")
    product.save()
    product.name = "two"
    product.save()
    post_save.disconnect(save_again, sender=Product)
    assert emitted() == ["one", "two"]


def test_the_event_shows_the_row_not_what_a_stale_object_holds(bind):
    stale = Product.objects.create()
    Product.objects.update(listed=True, name="stored")
    bind(fields=["stock"], when=lambda instance, **_: instance.listed)
    with transaction.atomic():
        stale.stock, stale.name = 1, "never saved"
        stale.save(update_fields=["stock"])
        stale.tags.add(Tag.objects.create())
    assert (emitted(), stale.name) == (["stored"], "never saved")


def test_what_the_database_rounds_or_generates_is_compared_as_stored(declare, subscribe):
    subscribe()
    bundle = Bundle.objects.create(price=Decimal("10.99"))
    type_ = declare("bundle.changed", serializer=ProductSerializer)
    type_.emit_on(post_save, sender=Bundle, fields=["price", "halves"])
    bundle.price = Decimal("10.989")
    bundle.save()
    assert emitted() == []
    bundle.pieces = 5
    bundle.save(update_fields=["pieces"])
    assert len(emitted()) == 1


def test_a_child_and_its_parent_are_one_object_and_one_tenant(bind, subscribe):
    bistro = Bistro.objects.create()
    subscribe(tenant=bistro)
    bind(tenant="store")
    with transaction.atomic():
        pk = Bundle.objects.create(store_id=bistro.pk, name="one").pk
        parent = Product.objects.get(pk=pk)
        parent.name = "two"
        parent.save()
    assert emitted() == ["two"]


def test_a_committed_save_stays_saved_when_a_callback_fails(transactional_db, declare):
    def fail_later(**kwargs):
        transaction.on_commit(lambda: 1 / 0)

    declare("saved", serializer=ProductSerializer).emit_on(
        post_save, sender=Product, when=fail_later
    )
    product = Product()
    with pytest.raises(ZeroDivisionError):
        product.save()
    assert product == Product.objects.get()


def test_a_cascaded_deletion_emits_once_with_its_relations(declare, subscribe):
    store = Store.objects.create()
    subscribe(tenant=store)
    Bundle.objects.create(store=store).tags.add(Tag.objects.create(name="old"))
    type_ = declare("deleted", serializer=ProductSerializer, tenant="store")
    type_.emit_on(post_delete, sender=Product)
    store.delete()
    assert emitted("tags") == [["old"]]


def test_creating_deleting_and_creating_again_ends_with_saved(bind, declare):
    bind()
    declare("deleted", serializer=ProductSerializer).emit_on(post_delete, sender=Product)
    with transaction.atomic():
        Product.objects.create(pk=1, name="first").delete()
        Product.objects.create(pk=1, name="second")
    assert emitted() == ["first", "first", "second"]


def test_a_bound_relation_emits_its_owner_once_for_a_change_from_either_side(
    declare, subscribe, load
):
    subscribe()
    type_ = declare("tagged", serializer=ProductSerializer)
    type_.emit_on(m2m_changed, sender=Product.tags.through)
    a, b = Tag.objects.create(name="a"), Tag.objects.create(name="b")
    fixture = [{"model": "shop.product", "pk": 1, "fields": {"tags": [a.pk]}}]
    load(fixture)
    product = Product.objects.get()
    product.tags.add(a)
    product.tags.set([b])
    b.product_set.clear()
    a.product_set.add(product)
    assert emitted("tags") == [["b"], [], ["a"]]
