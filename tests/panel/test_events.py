"""The event log, and the page of one event."""

import pytest
from rest_framework import serializers

from django_webhooks import access, deliveries, subscriptions
from django_webhooks.models import Delivery, Tenant
from django_webhooks.panel import lists
from django_webhooks.worker import deliver_due
from tests.panel.browser import click, follow, says, use_session
from tests.panel.support import history_of, press, url
from tests.shop.models import Product


@pytest.fixture
def picky(subscribe, ping):
    return subscribe(tenant="store", description="Kitchen", filter={"total__gte": 100}).subscription


@pytest.fixture
def event(picky, ping):
    return ping.emit({"id": "A-1", "total": 5, "note": "<b>hot</b>"}, tenant="store")


def only_standard(tenant):
    return ["standard"]


def listed(client, **query):
    return client.get(url("event_changelist"), query).context["rows"]


def test_the_list_has_what_nobody_took_and_finds_it(owner, picky, event, ping, declare):
    taken = declare("test.other").emit({"id": "A-2", "total": 100}, tenant="store")
    test = deliveries.send_test(picky, "test.ping").event

    rows = listed(owner)
    assert rows == [test, taken, event]
    assert [(row.title, row.delivery_count) for row in rows] == [
        ("Test event", 1),
        ("test.other", 1),
        ("Ping", 0),
    ]
    assert listed(owner, q=" #a-1") == listed(owner, q=event.id.hex) == [event]
    assert listed(owner, type="test.other", time="hour") == [taken]
    assert listed(owner, time="2020-01-01") == listed(owner, time="soon") == []


def test_a_type_that_is_not_on_offer_is_nowhere(owner, picky, declare, configure):
    configure(PROFILES_FOR_TENANT=f"{__name__}.only_standard")
    hidden = declare("audit.made", profiles=["typedit"]).emit({"id": "A-1"}, tenant="store")

    for query in ({}, {"q": "A-1"}, {"q": hidden.id}, {"type": "audit.made"}):
        assert listed(owner, **query) == []
    assert "audit.made" not in owner.get(url("event_changelist"), {"time": "day"}).text
    assert owner.get(url("event_change", hidden.id)).status_code == 404
    assert press(owner, url("event_send", hidden.id), subscription=picky.pk).status_code == 404


def test_the_page_has_the_data_as_text_and_the_failing_condition(owner, event):
    page = owner.get(url("event_change", event.id)).text
    assert "&lt;b&gt;hot&lt;/b&gt;" in page
    assert "total is at least 100." in page
    assert "Send anyway" in page


def test_the_page_has_each_version_that_was_kept(owner, subscribe, declare):
    shapes = {
        version: type("Shape", (serializers.Serializer,), {key: serializers.CharField(source="pk")})
        for version, key in (("1", "first"), ("2", "second"), ("3", "third"))
    }
    made = declare("product.made", serializer=shapes)
    subscribe(tenant="store", version="1")
    event = made.emit(Product(pk=7), tenant="store")
    payloads = owner.get(url("event_change", event.id)).context["payloads"]
    assert payloads == [("1", '{\n  "first": "7"\n}'), ("3", '{\n  "third": "7"\n}')]


def test_sending_twice_sends_once(owner, picky, event, receiver):
    first, again = (
        press(owner, url("event_send", event.id), subscription=picky.pk) for _ in range(2)
    )
    assert "The event is on its way to Kitchen." in first.text
    assert "nothing was sent again" in again.text
    assert url("delivery_change", Delivery.objects.get().uuid) in again.text
    assert deliver_due() == 1
    assert receiver.requests[0].json()["id"] == str(event.id)
    assert history_of(picky) == [("store-owner", f"Sent the event test.ping {event.id}.")]


def test_a_viewer_reads_the_reasons_and_cannot_send(log_in, picky, event):
    viewer = log_in("viewer")
    page = viewer.get(url("event_change", event.id)).text
    assert "total is at least 100." in page
    assert "Send anyway" not in page
    assert press(viewer, url("event_send", event.id), subscription=picky.pk).status_code == 403


def test_it_goes_to_no_subscription_of_ones_other_tenant(owner, event, subscribe):
    access.grant(owner.user, "branch", "owner")
    other = subscribe(tenant="branch", description="Elsewhere").subscription
    assert "Elsewhere" not in owner.get(url("event_change", event.id)).text
    for pk in (other.pk, "", "x"):
        assert press(owner, url("event_send", event.id), subscription=pk).status_code == 404
    assert not Delivery.objects.exists()


def test_a_refusal_returns_to_the_event_with_its_cause(owner, event, subscribe):
    orders_only = subscribe(tenant="store", profile="meupedido").subscription
    page = press(owner, url("event_send", event.id), subscription=orders_only.pk)
    assert page.context["event"] == event
    assert page.text.count("Its profile does not carry this event type.") == 2


def test_every_live_subscription_is_reached_by_paging(owner, picky, event, subscribe, monkeypatch):
    monkeypatch.setattr(lists, "PAGE_SIZE", 2)
    later = [subscribe(tenant="store").subscription for _ in range(3)]
    subscriptions.delete(later.pop())
    first = owner.get(url("event_change", event.id)).context
    second = owner.get(first["older_url"]).context
    shown = [fate.subscription for page in (first, second) for fate in page["fates"]]
    assert shown == [*reversed(later), picky]


def test_the_operator_sees_whose_event_it_is(admin_client, mount, event, subscribe):
    subscribe(tenant="rival")
    Tenant.objects.filter(pk=event.tenant_id).update(name="Corner Bakery")
    for path in (url("event_change", event.id), url("event_changelist")):
        assert "Corner Bakery" in admin_client.get(path).text


def test_the_operators_menu_and_a_deliverys_page_name_the_tenant(
    admin_client, owner, mount, failed
):
    Tenant.objects.create(key="rival")
    Tenant.objects.filter(pk=failed.tenant_id).update(name="Corner Bakery")
    path = url("delivery_change", failed.uuid)
    query = {"subscription": failed.subscription_id}
    for client, is_named in ((admin_client, mount == "admin"), (owner, False)):
        assert ("<dd>Corner Bakery</dd>" in client.get(path).text) == is_named
        menu = client.get(url("delivery_changelist"), query).text
        assert (">Till (Corner Bakery)</option>" in menu) == is_named
    assert url("event_change", failed.event_id) in owner.get(path).text


def test_a_merchant_finds_a_lost_order_and_sends_it(page, live_server, log_in, event, receiver):
    use_session(page, log_in("manager"), live_server)
    page.goto(url("subscription_changelist"))
    page.get_by_role("link", name="Eventos", exact=True).click()
    page.locator("#wh [name=q]").fill("#a-1")
    click(page, "Pesquisar")
    follow(page, "Ping")
    says(page, "não atende a esta condição do filtro: total")
    click(page, "Enviar mesmo assim")
    says(page, "O evento está a caminho de Kitchen.")
    assert deliver_due() == 1
    says(page, "HTTP 200")
    follow(page, "Eventos")
    says(page, "Para 1 assinatura")
    assert page.locator("#wh [name=q]").input_value() == "#a-1"
