"""The event log through the API."""

import pytest

from django_webhooks import deliveries, registry, subscribe
from django_webhooks.api import events as endpoints
from django_webhooks.models import Delivery
from tests.api.conftest import URL


@pytest.fixture
def picky(db):
    return subscribe(tenant="bakery", url=URL, filter={"n__gte": 100}).subscription


def by_key(tenant):
    return {"bakery": "standard", "florist": "typedit"}[tenant.key]


def test_expand_adds_the_data_of_each_event(api, picky, ping):
    ping.emit_many([{"n": 1}, {"n": 2}], tenant="bakery")
    assert all("data" not in row for row in api.get("events/").json()["results"])
    rows = api.get("events/", expand="data").json()["results"]
    assert [row["data"] for row in rows] == [{"n": 2}, {"n": 1}]


def test_nothing_else_can_be_expanded(api):
    assert api.get("events/", expand="payload").json() == {"expand": ["Choose one of: data."]}
    assert api.get("deliveries/", expand="data").status_code == 400


@pytest.mark.parametrize("page_size", [2, 3, 50])
def test_pages_end_within_their_size_and_skip_nothing_either_way(
    api, picky, ping, monkeypatch, page_size
):
    monkeypatch.setattr(endpoints, "MAX_PAGE_BYTES", 1000)
    lengths = [10, 600, 10, 600, 600, 980, 10, 10, 10, 10, 450, 450, 450]
    emitted = ping.emit_many([{"text": "x" * n} for n in lengths], tenant="bakery")
    newest_first = [str(event.id) for event in reversed(emitted)]

    def follow(page, link):
        pages = [page]
        while pages[-1][link]:
            pages.append(api.client.get(pages[-1][link]).json())
        assert all(0 < sum(row["size"] for row in it["results"]) <= 1000 for it in pages)
        assert all("data" in row for it in pages for row in it["results"])
        return pages

    onwards = follow(api.get("events/", expand="data", page_size=page_size).json(), "next")
    back = follow(onwards[-1], "previous")
    for pages in (onwards, reversed(back)):
        assert [row["id"] for page in pages for row in page["results"]] == newest_first


def test_a_page_of_the_largest_events_has_four(api, picky, ping):
    ping.emit_many([{"text": "x" * 1_000_000}] * 5, tenant="bakery")
    page = api.get("events/", expand="data").json()
    assert len(page["results"]) == 4
    assert len(api.client.get(page["next"]).json()["results"]) == 1


def test_each_tenant_sees_only_the_types_on_offer_to_it(member, root, declare, configure):
    configure(PROFILES_FOR_TENANT=f"{__name__}.by_key")
    types = {name: declare(f"only.{name}", profiles=[name]) for name in ("standard", "typedit")}
    emitted = {}
    for key, profile in (("bakery", "standard"), ("florist", "typedit")):
        subscribe(tenant=key, url=URL, profile=profile, events=["test.ping"])
        for name, type_ in types.items():
            emitted[key, name] = str(type_.emit({"id": "A-1"}, tenant=key).id)
    offered = [emitted["florist", "typedit"], emitted["bakery", "standard"]]
    hidden = emitted["bakery", "typedit"]
    both = member("bakery", "florist")

    for query in ({}, {"expand": "data"}, {"search": "A-1"}, {"reference": "A-1"}):
        assert both.ids("events/", **query) == offered
    assert both.ids("events/", search=hidden) == []
    assert both.ids("events/", type="only.typedit", tenant="bakery") == []
    assert both.get(f"events/{hidden}/").status_code == 404
    assert both.get(f"events/{hidden}/subscriptions/").status_code == 404
    assert both.post(f"events/{hidden}/send/", {"subscription": 1}).status_code == 404
    assert len(root.ids("events/")) == 4

    subscribe(tenant="bakery", url=URL, profile="typedit")
    assert both.get(f"events/{hidden}/").status_code == 200


def test_an_undeclared_type_is_seen_only_where_it_was_delivered(api, picky, declare):
    renamed = declare("old.name")
    taken, _ = renamed.emit_many([{"n": 100}, {"n": 1}], tenant="bakery")
    test = deliveries.send_test(picky)
    del registry.declarations["old.name"]
    assert api.ids("events/") == [str(test.event_id), str(taken.id)]


def test_it_says_why_and_then_sends_once(api, picky, ping):
    event = ping.emit({"n": 1}, tenant="bakery")
    path = f"events/{event.id}/"
    assert api.get(path).json()["versions"] == []
    [fate] = api.get(f"{path}subscriptions/").json()["subscriptions"]
    explanation = "The event does not meet this condition of its filter: n is at least 100."
    assert fate == {
        "subscription": picky.pk,
        "delivery": None,
        "reasons": [{"cause": "filter", "explanation": explanation}],
        "can_be_sent": True,
    }

    first, again = (api.post(f"{path}send/", {"subscription": picky.pk}) for _ in range(2))

    assert (first.status_code, again.status_code) == (202, 200)
    delivery = str(Delivery.objects.get().uuid)
    assert first.json()["id"] == again.json()["id"] == delivery
    [fate] = api.get(f"{path}subscriptions/").json()["subscriptions"]
    assert (fate["delivery"], fate["reasons"], fate["can_be_sent"]) == (delivery, [], False)


def test_sending_names_what_is_wrong(member, picky, ping):
    api = member("bakery", "florist")
    path = f"events/{ping.emit({}, tenant='bakery').id}/send/"
    foreign = subscribe(tenant="florist", url=URL).subscription
    for body in (
        {},
        {"subscription": 0},
        {"subscription": "till"},
        {"subscription": 2**70},
        {"subscription": foreign.pk},
    ):
        response = api.post(path, body)
        assert (response.status_code, list(response.json())) == (400, ["subscription"])
    orders_only = subscribe(tenant="bakery", url=URL, profile="meupedido").subscription
    response = api.post(path, {"subscription": orders_only.pk})
    assert (response.status_code, response.json()["code"]) == (409, "profile")
    assert not Delivery.objects.exists()
