"""A kiosk is deleted, and a new one takes its slug."""

from contextlib import nullcontext

import pytest
from django.contrib.auth import get_user_model
from django.db import connection, transaction
from django.db.models.signals import post_delete, post_save

from django_webhooks import access, registry, subscribe, tenants
from django_webhooks.models import Membership, Tenant
from django_webhooks.profiles import OpenDelivery
from django_webhooks.testing import Sandbox
from tests.events.reading import deliveries
from tests.shop.models import Kiosk, Product, Sale, Store
from tests.support.scenarios import showing

OLD = "https://127.0.0.1:1/old"
NEW = "https://127.0.0.1:1/new"

pytestmark = pytest.mark.usefixtures("either_mode")


@pytest.fixture
def kiosk(declare):
    for name, signal in (("sale.saved", post_save), ("sale.deleted", post_delete)):
        type_ = declare(name, serializer=showing(Sale, "note"), tenant="kiosk")
        type_.emit_on(signal, sender=Sale)
    kiosk = Kiosk.objects.create(slug="corner")
    subscribe(tenant=kiosk, url=OLD, description="old")
    return kiosk


def got(description):
    own = [each for each in deliveries() if each.subscription.description == description]
    return [(each.event.type, each.event.data.get("note")) for each in own]


def by_django():
    Kiosk.objects.get().delete()


def by_sql():
    connection.cursor().execute("DELETE FROM shop_kiosk")


def by_create():
    return Kiosk.objects.create(slug="corner")


def by_bulk_create():
    return Kiosk.objects.bulk_create([Kiosk(slug="corner")])[0]


@pytest.mark.parametrize("block", [nullcontext, transaction.atomic])
@pytest.mark.parametrize(
    ("delete", "create"), [(by_django, by_create), (by_django, by_bulk_create), (by_sql, by_create)]
)
def test_the_old_owner_gets_nothing_of_the_new_one(kiosk, delete, create, block):
    with block():
        delete()
        new = create()
        subscribe(tenant=new, url=NEW, description="new")
        Sale.objects.create(kiosk=new, note="new")
    assert (got("old"), got("new")) == ([], [("sale.saved", "new")])


@pytest.mark.parametrize("block", [nullcontext, transaction.atomic])
def test_the_old_owner_gets_what_it_was_owed_and_its_own_deletion(kiosk, declare, block):
    closed = declare("kiosk.deleted", serializer=showing(Kiosk), tenant=lambda kiosk: kiosk)
    closed.serializer.Meta.fields = ["slug"]
    closed.emit_on(post_delete, sender=Kiosk)
    with block():
        Sale.objects.create(kiosk=kiosk, note="old")
        kiosk.delete()
        subscribe(tenant=by_create(), url=NEW, description="new")
    assert got("old") == [("sale.saved", "old"), ("sale.deleted", "old"), ("kiosk.deleted", None)]
    assert got("new") == []


def test_a_receiver_may_tell_the_tenant_of_its_deletion(kiosk, ping, connect):
    connect(post_delete, Kiosk)(lambda instance, **_: ping.emit({"note": "bye"}, tenant=instance))
    kiosk.delete()
    ping.emit({"note": "after"}, tenant="shop.kiosk:corner")
    assert got("old") == [("test.ping", "bye")]


def test_a_deletion_that_is_rolled_back_retires_nobody(kiosk):
    with transaction.atomic():
        by_django()
        by_create()
        transaction.set_rollback(True)
    Sale.objects.create(kiosk=kiosk, note="still")
    assert got("old") == [("sale.saved", "still")]


def test_saving_a_new_instance_over_the_row_retires_nobody(kiosk):
    Kiosk(slug="corner").save()
    post_delete.send(Kiosk, instance=kiosk)
    assert Tenant.objects.get().key == "shop.kiosk:corner"


def test_the_old_members_are_not_the_new_ones(kiosk):
    user = get_user_model().objects.create_user("owner")
    access.grant(user, kiosk, "owner")
    kiosk.delete()
    new = subscribe(tenant=by_create(), url=NEW).subscription.tenant
    old = Membership.objects.get().tenant
    assert old != new
    assert list(map(str, tenants.with_current_names([old, new]))) == ["corner (deleted)", "corner"]


def test_the_new_owner_may_use_an_idempotency_key_again(kiosk, ping):
    ping.emit({"note": "old"}, tenant=kiosk, idempotency_key="1")
    kiosk.delete()
    new = by_create()
    subscribe(tenant=new, url=NEW, description="new")
    assert ping.emit({"note": "new"}, tenant=new, idempotency_key="1").data == {"note": "new"}
    assert got("new") == [("test.ping", "new")]


def test_a_tenant_made_from_a_key_before_its_object_is_that_objects(kiosk):
    subscribe(tenant="shop.kiosk:later", url=NEW, description="early")
    Sale.objects.create(kiosk=Kiosk.objects.create(slug="later"), note="first")
    assert got("early") == [("sale.saved", "first")]


def test_a_model_that_no_type_names_is_retired_too():
    subscribe(tenant=f"shop.kiosk:{by_create().pk}", url=OLD)
    by_sql()
    by_create()
    assert not Tenant.objects.with_keys("shop.kiosk:corner").exists()


def test_a_declared_tenant_is_retired_though_its_key_is_a_number(declare):
    declare("saved", serializer=showing(Product), tenant="store").emit_on(post_save, sender=Product)
    store = Store.objects.create(name="first")
    key = subscribe(tenant=store, url=OLD).subscription.tenant.key
    store.delete()
    assert not Tenant.objects.with_keys(key).exists()


def test_what_is_owed_goes_out_under_the_tenants_old_identity(configure, declare):
    configure(PROFILES={"od": OpenDelivery(app_id="0d3a3c52-6f0c-4d0e-8f5e-1f1c2b3a4d5e")})
    registry.declarations.clear()
    created = declare("CREATED", profiles=["od"])
    kiosk = by_create()
    subscribe(tenant=kiosk, url=OLD)
    order = {"orderId": "0d3a3c52-6f0c-4d0e-8f5e-1f1c2b3a4d5e", "orderURL": "https://shop.test/1"}
    with Sandbox() as sandbox:
        created.emit(order, tenant=kiosk)
        [before] = sandbox.deliver()
        created.emit(order, tenant=kiosk)
        kiosk.delete()
        [after] = sandbox.deliver()
    assert after.headers["X-App-MerchantId"] == before.headers["X-App-MerchantId"]


def test_a_copy_in_another_database_comes_and_goes_and_retires_nobody(kiosk, other_database):
    Kiosk.objects.using(other_database).create(slug="corner").delete()
    Sale.objects.create(kiosk=kiosk, note="still mine")
    assert got("old") == [("sale.saved", "still mine")]


def test_an_object_whose_name_is_blank_is_retired_too(monkeypatch):
    monkeypatch.setattr(Kiosk, "__str__", lambda self: "")
    subscribe(tenant=by_create(), url=OLD)
    by_sql()
    assert not Tenant.objects.with_keys(tenants.key_of(by_create())).exists()
