from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from urllib.parse import urlsplit

import pytest
from django.core.exceptions import ValidationError
from django.db import IntegrityError, connection, transaction

from django_webhooks import registry, subscribe
from django_webhooks.events import search
from django_webhooks.models import Event
from django_webhooks.profiles.order_events import EVENT_TYPES
from django_webhooks.testing import Reason
from example_project.restaurant.models import (
    CancellationCode,
    CancellationRequest,
    Order,
    Party,
    Status,
    Store,
)

METADATA = {"reason": "No cheese", "code": "UNAVAILABLE_ITEM"}


def types(webhooks):
    return [event.type for event in webhooks.emitted()]


def ask_to_cancel(order, party):
    return CancellationRequest.objects.create(order=order, made_by=party, **METADATA)


def test_all_fifteen_types_are_declared():
    assert {type_.name for type_ in registry.carried_by("meupedido")} == set(EVENT_TYPES)


def test_each_step_of_an_order_emits_its_event(webhooks, order):
    for status in list(Status)[1:-1]:
        order.move_to(status)
        order.save()

    assert types(webhooks) == [status for status in Status if status != Status.CANCELLED]


@pytest.mark.parametrize("end", [Status.CONCLUDED, Status.CANCELLED])
def test_a_finished_order_goes_nowhere(webhooks, order, end):
    order.move_to(end)

    with pytest.raises(ValidationError, match="has ended"):
        order.cancel(CancellationCode.OTHER, "Too late")
    with pytest.raises(ValidationError, match="has ended"):
        ask_to_cancel(order, Party.CUSTOMER)
    order.pickup_area = "Counter 2"
    order.save()
    order.delete()

    assert types(webhooks) == ["CREATED", end]


def test_a_colleagues_stale_step_does_not_bring_a_cancelled_order_back(webhooks, order):
    stale = Order.objects.get()
    order.cancel(CancellationCode.OTHER, "Closed")

    with pytest.raises(ValidationError, match="has ended"):
        stale.move_to(Status.CONFIRMED)

    assert types(webhooks) == ["CREATED", "CANCELLED"]
    assert Order.objects.get().cancellation_reason == "Closed"


@pytest.mark.django_db(transaction=True)
def test_a_step_waits_for_a_cancellation_that_is_not_yet_committed():
    store = Store.objects.create(name="Bakery")
    subscribe(tenant=store, profile="meupedido", mode="POLLING")
    order = Order.objects.create(store=store, items="Coffee", total=5)
    stale = Order.objects.get()

    def confirm():
        with closing(connection):
            stale.move_to(Status.CONFIRMED)

    with ThreadPoolExecutor() as pool, transaction.atomic():
        order.cancel(CancellationCode.OTHER, "Closed")
        step = pool.submit(confirm)
        wait([step], timeout=0.3)

    assert isinstance(step.exception(), ValidationError)
    assert list(Event.objects.order_by("pk").values_list("type", flat=True)) == [
        "CREATED",
        "CANCELLED",
    ]


def test_a_request_is_not_answered_once_its_order_has_ended(webhooks, order):
    request = ask_to_cancel(order, Party.CUSTOMER)
    Order.objects.get().move_to(Status.CONCLUDED)

    with pytest.raises(ValidationError, match="has ended"):
        request.deny()

    assert types(webhooks) == ["CREATED", "ORDER_CANCELLATION_REQUEST", "CONCLUDED"]


def test_deleting_an_open_order_cancels_it(webhooks, order):
    order_id = str(order.pk)

    order.delete()

    metadata = {"reason": "Cancelled by the store.", "code": CancellationCode.OTHER}
    webhooks.assert_emitted("CANCELLED", {"orderId": order_id, "metadata": metadata})


def test_an_order_stays_with_its_store(order):
    order.store = Store.objects.create(name="Rival")

    with pytest.raises(ValidationError, match="cannot be moved"):
        order.save()


def test_a_total_is_never_negative(store):
    order = Order(store=store, items="Refund", total=-1)

    with pytest.raises(ValidationError, match="total"):
        order.full_clean()
    with pytest.raises(IntegrityError), transaction.atomic():
        order.save()


def test_assigning_a_pickup_area_names_it(webhooks, order):
    order.pickup_area = "Counter 2"
    order.save()

    webhooks.assert_emitted("PICKUP_AREA_ASSIGNED", {"metadata": {"pickupArea": "Counter 2"}})


@pytest.mark.parametrize(
    ("party", "answer", "expected"),
    [
        (Party.CUSTOMER, "accept", ["ORDER_CANCELLATION_REQUEST", "CANCELLED"]),
        (Party.CUSTOMER, "deny", ["ORDER_CANCELLATION_REQUEST", "CANCELLED_DENIED"]),
        (Party.STORE, "accept", ["CANCELLATION_REQUESTED", "CANCELLED"]),
        (Party.STORE, "deny", ["CANCELLATION_REQUESTED", "CANCELLATION_REQUEST_DENIED"]),
    ],
)
def test_a_cancellation_carries_its_reason(webhooks, order, party, answer, expected):
    webhooks.clear()
    request = ask_to_cancel(order, party)

    getattr(request, answer)()
    with pytest.raises(ValidationError, match="already been answered"):
        request.deny()

    assert types(webhooks) == expected
    for name in expected:
        data = {"orderId": str(order.pk), "metadata": METADATA}
        webhooks.assert_emitted(name, data, tenant=order.store)


def test_the_envelope_points_at_the_order_without_carrying_it(webhooks, order):
    subscribe(tenant=order.store, url="https://example.com/", profile="meupedido")
    order.move_to(Status.CONFIRMED)

    [request] = webhooks.deliver()

    envelope = request.json()
    assert list(envelope)[:5] == ["eventId", "eventType", "orderId", "orderURL", "createdAt"]
    assert (envelope["eventType"], envelope["metadata"], len(envelope)) == ("CONFIRMED", {}, 6)


def test_an_orders_events_are_found_by_its_number(webhooks, store):
    subscribe(tenant=store, profile="meupedido", mode="POLLING")
    order, _other = (Order.objects.create(store=store, items="Tea", total=4) for _ in range(2))
    ask_to_cancel(order, Party.CUSTOMER)

    for found in (search.events(Event.objects.all(), order.number), search.about(order)):
        assert {event.type for event in found} == {"CREATED", "ORDER_CANCELLATION_REQUEST"}
        assert len(found) == 2


def bearer(client, store):
    issued = subscribe(tenant=store, profile="meupedido", mode="POLLING")
    form = {
        "grant_type": "client_credentials",
        "client_id": issued.client_id,
        "client_secret": issued.client_secret,
    }
    token = client.post("/open-delivery/oauth/token", form).json()["access_token"]
    return {"Authorization": f"Bearer {token}"}


def test_order_url_opens_for_its_own_store_alone(webhooks, client, order):
    path = urlsplit(webhooks.assert_emitted("CREATED").data["orderURL"]).path
    own = bearer(client, order.store)
    rival = bearer(client, Store.objects.create(name="Rival"))

    assert client.get(path, headers=own).json()["total"] == "19.90"
    assert client.get(path, headers=rival).status_code == 404
    assert client.get(path).status_code == 401
    assert client.get(f"{path}x", headers=own).status_code == 404


def test_an_order_survives_an_outage(webhooks, store):
    subscribe(tenant=store, url="https://example.com/hook", profile="meupedido")
    webhooks.answer(503, Reason.TIMEOUT)
    Order.objects.create(store=store, items="Coffee", total=5)

    requests = webhooks.deliver_all()

    assert [request.outcome.status for request in requests] == [503, None, 200]
    assert requests[-1].json()["eventType"] == "CREATED"
