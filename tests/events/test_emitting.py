from datetime import date
from decimal import Decimal
from functools import reduce
from threading import Event as Flag
from uuid import UUID, uuid4

import pytest
from asgiref.sync import async_to_sync
from django.core.exceptions import ImproperlyConfigured
from django.db import connection, transaction
from django.utils.translation import gettext_lazy
from rest_framework import serializers

from django_webhooks import InvalidEventData, registry, subscriptions
from django_webhooks.models import Delivery, Endpoint, Event, Subscription, Tenant
from django_webhooks.profiles import Standard
from django_webhooks.worker import deliver_due
from tests.shop.models import Product, Store
from tests.support.threads import together


class ProductSerializer(serializers.ModelSerializer):
    class Meta:
        model = Product
        fields = ["id", "name", "price"]


def test_emit_returns_the_event_whose_id_is_on_the_wire(ping, subscribe, receiver):
    subscribe()
    event = ping.emit({"n": 1})
    deliver_due()
    assert receiver.requests[0].json()["id"] == str(event.id)
    assert Event.objects.get() == event


def test_aemit_stores_the_event(ping, subscribe):
    subscribe()
    event = async_to_sync(ping.aemit)({"n": 1})
    assert Delivery.objects.get().event == event


def test_a_rolled_back_savepoint_leaves_nothing(ping, subscribe):
    subscribe()
    kept = ping.emit({"n": 1})
    with transaction.atomic():
        ping.emit({"n": 2})
        transaction.set_rollback(True)
    assert [delivery.event for delivery in Delivery.objects.all()] == [kept]
    assert Event.objects.count() == 1


def test_nothing_leaves_before_the_commit_or_after_a_rollback(
    transactional_db, ping, subscribe, receiver
):
    subscribe()
    with transaction.atomic():
        ping.emit({})
        assert together(deliver_due) == [0]
        transaction.set_rollback(True)
    assert deliver_due() == 0
    assert not receiver.requests


def test_with_no_subscriber_emit_makes_one_query(db, ping, django_assert_num_queries):
    with django_assert_num_queries(1):
        event = ping.emit({}, tenant="nobody")
    assert isinstance(event.id, UUID)
    assert not Event.objects.exists()
    assert not Tenant.objects.exists()


@pytest.mark.parametrize("other", ["Acme", "acme ", "acmé", None])
def test_a_subscription_gets_only_its_own_tenants_events(ping, subscribe, other):
    own = subscribe(tenant="acme").subscription
    subscribe(tenant=other)
    ping.emit({}, tenant="acme")
    assert Delivery.objects.get().subscription == own


def test_no_tenant_means_the_default_one_not_everyone(ping, subscribe):
    subscribe(tenant="acme")
    default = subscribe().subscription
    ping.emit({})
    assert Delivery.objects.get().subscription == default


def test_a_subscription_gets_only_the_types_it_chose(declare, subscribe):
    types = [declare(name) for name in ("note.made", "note.lost", "notebook.made", "pen.made")]
    subscribe(events=["note.*", " Pen.Made "])
    for type_ in types:
        type_.emit({})
    assert sorted(Delivery.objects.values_list("event__type", flat=True)) == [
        "note.lost",
        "note.made",
        "pen.made",
    ]


def test_a_type_travels_only_on_the_profiles_that_carry_it(ping, declare, subscribe):
    for profile in ("standard", "typedit", "meupedido"):
        subscribe(profile=profile)
    anywhere, narrow = ping.emit({}), declare("note.made", profiles=["typedit"]).emit({})
    assert {d.subscription.profile for d in anywhere.deliveries.all()} == {"standard", "typedit"}
    assert {d.subscription.profile for d in narrow.deliveries.all()} == {"typedit"}


def test_a_deleted_subscription_gets_nothing(ping, subscribe):
    subscriptions.delete(subscribe().subscription)
    ping.emit({})
    assert not Delivery.objects.exists()


def test_the_serializer_shapes_an_object_and_the_path_finds_its_tenant(declare, subscribe):
    store = Store.objects.create(name="Centro")
    subscription = subscribe(tenant=store).subscription
    product = Product.objects.create(store=store, name="Pão", price=Decimal("19.90"))
    event = declare("product.made", serializer=ProductSerializer, tenant="store").emit(product)
    assert event.data == {"id": product.pk, "name": "Pão", "price": "19.90"}
    assert event.reference == str(product.pk)
    assert subscription.tenant.key == f"shop.store:{store.pk}"
    assert event.deliveries.get().subscription == subscription


@pytest.mark.parametrize("tenant", ["store", lambda product: product.store])
def test_a_declared_tenant_that_turns_out_none_is_an_error(declare, subscribe, tenant):
    subscribe()
    with pytest.raises(InvalidEventData, match="tenant"):
        declare("product.made", serializer=ProductSerializer, tenant=tenant).emit(Product())
    assert not Event.objects.exists()


@pytest.mark.parametrize(
    ("tenant", "cause"), [(7, "not int"), ("", "1 to 255"), (Store(), "must be saved")]
)
def test_a_tenant_that_could_match_nobody_is_refused(db, ping, tenant, cause):
    with pytest.raises((TypeError, ValueError), match=cause):
        ping.emit({}, tenant=tenant)


def test_awkward_data_arrives_intact(ping, subscribe, receiver):
    subscribe()
    text = "Pão de queijo 🧀 Привет <>& \u2028 a\0b \\u0000 ' %s {}"
    id_ = uuid4()
    extras = {"day": date(2027, 1, 3), "id": id_, "lazy": gettext_lazy("Tea")}
    ping.emit({"text": text, "price": Decimal("19.90"), **extras})
    deliver_due()
    assert receiver.requests[0].json()["data"] == {
        "text": text,
        "price": "19.90",
        "day": "2027-01-03",
        "id": str(id_),
        "lazy": "Tea",
    }


def test_the_largest_event_allowed_arrives(ping, subscribe, receiver):
    subscribe()
    ping.emit({"text": "é" * 524_000})
    deliver_due()
    assert receiver.requests[0].json()["data"]["text"] == "é" * 524_000


@pytest.mark.parametrize(
    "data",
    [
        {"n": float("nan")},
        {"n": {1}},
        {"n": "\ud800"},
        {"n": "x" * 2**20},
        reduce(lambda inner, _: {"n": inner}, range(40), {}),
        ["not", "a", "dict"],
    ],
    ids=["nan", "set", "surrogate", "size", "depth", "list"],
)
def test_bad_data_is_refused_and_leaves_the_transaction_usable(ping, subscribe, data):
    subscribe()
    with transaction.atomic():
        with pytest.raises(InvalidEventData, match=r"test\.ping"):
            ping.emit(data)
        ping.emit({})
    assert Event.objects.count() == 1


def test_data_that_does_not_fit_the_envelope_is_refused_with_no_subscriber(db):
    order = {"orderId": uuid4(), "orderURL": "https://example.com/1", "customer": "Ana"}
    with pytest.raises(InvalidEventData, match="customer"):
        registry.declarations["CREATED"].emit(order, tenant="nobody")


def test_a_repeated_idempotency_key_returns_the_first_event(ping, subscribe):
    subscribe()
    first = ping.emit({"n": 1}, idempotency_key="k")
    again = ping.emit({"n": 2}, idempotency_key="k")
    assert (again, again.data) == (first, {"n": 1})
    assert Delivery.objects.count() == 1


def test_an_idempotency_key_is_exact_and_per_tenant_and_type(ping, declare, subscribe):
    subscribe(tenant="a")
    subscribe(tenant="b")
    ping.emit({}, tenant="a", idempotency_key="k")
    ping.emit({}, tenant="a", idempotency_key="K")
    ping.emit({}, tenant="b", idempotency_key="k")
    declare("test.pong").emit({}, tenant="a", idempotency_key="k")
    assert Event.objects.count() == 4


def test_concurrent_repeats_make_one_event(transactional_db, ping, subscribe):
    subscribe()

    def emit():
        with transaction.atomic():
            return ping.emit({}, idempotency_key="k").id

    assert len(set(together(*[emit] * 6))) == 1
    assert Delivery.objects.count() == 1


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite has a single writer")
def test_emit_neither_waits_for_a_locked_subscription_nor_locks_one(
    transactional_db, ping, subscribe
):
    subscribe()
    emitted = Flag()

    def lock_everything():
        with transaction.atomic():
            for model in (Tenant, Subscription, Endpoint):
                list(model.objects.select_for_update(nowait=True))
            return together(lambda: (ping.emit({}), emitted.set()))

    with transaction.atomic():
        ping.emit({})
        together(lock_everything)
    assert emitted.is_set()


def test_emit_many_keeps_order_across_tenants_and_batches(declare, subscribe):
    type_ = declare("note.made", tenant="store")
    subscribe(tenant="a")
    subscribe(tenant="b")
    events = type_.emit_many({"store": "abc"[n % 3], "n": n} for n in range(3300))
    assert [event.data["n"] for event in events] == list(range(3300))
    stored = Delivery.objects.order_by("pk").select_related("event", "subscription__tenant")
    assert [d.event.data["n"] for d in stored] == [n for n in range(3300) if n % 3 != 2]
    assert all(d.event.data["store"] == d.subscription.tenant.key for d in stored)


def test_emit_many_stores_none_if_one_is_bad(ping, subscribe):
    subscribe()
    with pytest.raises(InvalidEventData, match="Item 1"):
        ping.emit_many([{}, {"n": {1}}])
    assert not Event.objects.exists()


@pytest.mark.parametrize("name", ["", "two words", "pão", 'a"b', "a.*", "a\n", "Test.Ping"])
def test_a_name_that_is_unsafe_or_taken_is_refused_at_declaration(ping, declare, name):
    with pytest.raises(ImproperlyConfigured):
        declare(name)


def test_a_profile_missing_from_the_settings_still_collects_what_it_carries(
    ping, subscribe, configure
):
    typedit = subscribe(profile="typedit").subscription
    subscribe(profile="meupedido")
    configure(PROFILES={"standard": Standard()})
    assert ping.emit({}).deliveries.get().subscription == typedit


def test_workers_are_woken_once_however_many_savepoints_were_rolled_back(
    ping, subscribe, django_capture_on_commit_callbacks
):
    subscribe()
    transaction.get_connection().run_on_commit = []
    with django_capture_on_commit_callbacks() as callbacks:
        for n in range(10):
            with transaction.atomic():
                ping.emit({})
                transaction.set_rollback(n % 2 == 0)
    assert len(callbacks) == 1
