"""Which events `KEEP_EVENTS` stores, and for how long."""

from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.db.models.signals import post_delete, post_save
from django.test.utils import CaptureQueriesContext

from django_webhooks import deliveries, subscriptions
from django_webhooks.events.bindings import holds
from django_webhooks.models import Delivery, Event, HeldEvent, Tenant
from django_webhooks.retention import batches, erase_tenant, purge
from django_webhooks.testing import Sandbox
from tests.events.test_holds import die_in_a_receiver, make_overdue
from tests.shop.models import Kiosk, Order, Sale
from tests.support.later import later
from tests.support.scenarios import showing
from tests.support.threads import together

KEPT = {
    "wanted": ["takes"],
    "tenants": ["declines", "takes"],
    "all": ["declines", "left", "stranger", "takes"],
}


@pytest.fixture(autouse=True)
def no_rest(monkeypatch):
    monkeypatch.setattr(batches, "REST", 0)


@pytest.fixture(params=KEPT)
def keep(request, configure):
    configure(KEEP_EVENTS=request.param)
    return request.param


@pytest.fixture
def noted(declare, subscribe, ping):
    """A type whose `note` is its tenant. One tenant takes it, one does not, and one has left."""
    type_ = declare("order.noted", serializer=showing(Order, "note"), tenant="note")
    subscribe(tenant="takes")
    subscribe(tenant="declines", events=["test.ping"])
    subscriptions.delete(subscribe(tenant="left").subscription)
    return type_


def keys_of_events():
    return sorted(Event.objects.values_list("tenant__key", flat=True))


@pytest.mark.parametrize("way", ["emit", "emit_many", "binding"])
def test_the_setting_decides_what_is_stored(either_mode, keep, noted, way):
    orders = [Order(note=key) for key in KEPT["all"]]
    if way == "binding":
        noted.emit_on(post_save, sender=Order)
    for order in orders:
        order.save()
        if way == "emit":
            noted.emit(order)
    if way == "emit_many":
        noted.emit_many(orders)

    assert keys_of_events() == KEPT[keep]
    assert Delivery.objects.get().tenant.key == "takes"


def test_an_event_that_nobody_takes_costs_no_more_statements(transactional_db, keep, noted):
    counts = []
    for key in ("takes", "declines"):
        with transaction.atomic(), CaptureQueriesContext(connection) as queries:
            noted.emit({"note": key})
        counts.append(len(queries))
    assert counts == [2 if connection.vendor == "postgresql" else 3, 1 if keep == "wanted" else 2]


def test_a_key_holds_wherever_the_first_event_was_stored(keep, noted, subscribe):
    first = {key: noted.emit({"note": key}, idempotency_key="7") for key in KEPT["all"]}
    late = [subscribe(tenant=key).subscription for key in KEPT["all"]]
    again = {key: noted.emit({"note": key}, idempotency_key="7") for key in KEPT["all"]}

    assert [key for key in first if first[key].id == again[key].id] == KEPT[keep]
    assert [each.tenant.key for each in late if not each.deliveries.exists()] == KEPT[keep]


def test_first_events_of_a_new_tenant_share_one_row(transactional_db, configure, ping):
    configure(KEEP_EVENTS="all")
    together(*[lambda: ping.emit({}, tenant="new")] * 4)
    ping.emit({})
    assert keys_of_events() == ["", "new", "new", "new", "new"]
    assert Tenant.objects.count() == 2


def test_a_held_event_that_nobody_takes_outlives_its_process(
    transactional_db, declare, subscribe, ping, connect
):
    declare("order.saved", serializer=showing(Order, "status")).emit_on(post_save, sender=Order)
    subscribe(events=["test.ping"])
    die_in_a_receiver(connect)
    make_overdue()
    holds.release_overdue()
    assert Event.objects.get().data["status"] == "paid"
    assert not HeldEvent.objects.exists()


@pytest.mark.parametrize("undelivered", [None, timedelta(days=1), timedelta(days=90)])
def test_an_event_that_nobody_takes_goes_at_the_retention(noted, configure, undelivered):
    configure(UNDELIVERED_RETENTION=undelivered)
    noted.emit({"note": "declines"})
    with later(days=29):
        assert purge().events == 0
    with later(days=31):
        assert purge().events == 1


def test_a_test_event_does_not_outlive_its_subscription(subscribe, ping):
    subscription = subscribe().subscription
    deliveries.send_test(subscription, "test.ping")
    real = ping.emit({})
    subscriptions.delete(subscription)
    purge()
    assert Event.objects.get() == real


def test_erasing_a_tenant_takes_the_events_that_nobody_took(configure, noted):
    configure(KEEP_EVENTS="all")
    noted.emit_many([{"note": key} for key in KEPT["all"]])
    assert [erase_tenant(key).events for key in ("declines", "stranger")] == [1, 1]
    assert keys_of_events() == ["left", "takes"]
    assert Event.objects.count() == 2


def test_the_log_of_a_deleted_object_does_not_pass_to_its_namesake(either_mode, configure, declare):
    configure(KEEP_EVENTS="all")
    gone = declare("sale.deleted", serializer=showing(Sale, "note"), tenant="kiosk")
    gone.emit_on(post_delete, sender=Sale)
    Sale.objects.create(kiosk=Kiosk.objects.create(slug="corner"), note="old")
    Kiosk.objects.get().delete()
    Sale.objects.create(kiosk=Kiosk.objects.create(slug="corner"), note="new").delete()

    assert Event.objects.count() == 2
    own = Event.objects.get(tenant__key="shop.kiosk:corner")
    assert own.data["note"] == "new"


def test_the_sandbox_records_every_event_and_gives_tenants_only_what_is_kept(keep, noted):
    with Sandbox() as webhooks:
        noted.emit_many([{"note": key} for key in KEPT["all"]])
        assert [event.tenant_key for event in webhooks.emitted()] == KEPT["all"]
    assert keys_of_events() == KEPT[keep]
