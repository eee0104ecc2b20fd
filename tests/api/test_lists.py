from base64 import b64encode
from datetime import UTC, datetime

import pytest
import time_machine
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_webhooks import subscribe, subscriptions
from django_webhooks.models import Delivery, Status
from tests.api.conftest import URL

LISTS = ["subscriptions/", "events/", "deliveries/", "attempts/", "resends/"]


def test_pages_lead_through_every_row_newest_first_and_back(api, ping):
    subscribe(tenant="bakery", url=URL)
    ids = [str(event.pk) for event in ping.emit_many([{}] * 5, tenant="bakery")][::-1]
    pages = [api.get("events/", page_size=2).json()]
    while pages[-1]["next"]:
        ping.emit({}, tenant="bakery")
        pages.append(api.client.get(pages[-1]["next"]).json())
    assert [row["id"] for page in pages for row in page["results"]] == ids
    assert api.client.get(pages[-1]["previous"]).json()["results"] == pages[-2]["results"]


@pytest.mark.parametrize("path", LISTS)
def test_a_list_takes_the_same_queries_however_long(member, failure, path):
    api = member("a", "b", "c")

    def queries():
        with CaptureQueriesContext(connection) as captured:
            rows = api.ids(path)
        return len(rows), [query["sql"] for query in captured]

    failure("a")
    _, few = queries()
    failure("b")
    failure("c")
    rows, many = queries()
    assert (rows, len(many)) == (3, len(few))
    assert not [sql for sql in many if "COUNT(" in sql or "payload" in sql]


def test_only_a_single_event_has_its_data(api, failure):
    data = {"id": 7, "text": "a\0b 🧀"}
    event = failure(data=data).event
    assert "data" not in api.get("events/").json()["results"][0]
    assert api.get(f"events/{event.pk}/").json()["data"] == data


def test_the_panels_filters_by_state_and_profile_serve_here_too(api, ping):
    paused = subscribe(tenant="bakery", url=URL, profile="typedit").subscription
    subscribe(tenant="bakery", url=URL, profile="standard")
    subscriptions.pause(paused)
    ping.emit({}, tenant="bakery")
    assert api.ids("subscriptions/", state="Paused") == [paused.pk]
    assert api.get("subscriptions/", state="asleep").status_code == 400
    assert api.ids("deliveries/", profile="typedit") == [str(paused.deliveries.get().uuid)]
    assert len(api.ids("deliveries/", profile="typedit, standard")) == 2


def test_filters_pick_out_their_rows(member, failure, ping, declare):
    api = member("bakery", "florist")
    own, other = failure(data={"id": "Order-1"}), failure("florist")
    declare("test.other").emit({}, tenant="florist")
    delivery, attempt, event = [str(own.delivery.uuid)], [str(own.attempt.pk)], [str(own.event.pk)]
    for name, value in {
        "tenant": "bakery",
        "subscription": own.subscription.pk,
        "event": f" {event[0].upper()} ",
    }.items():
        assert api.ids("deliveries/", **{name: value}) == delivery
        assert api.ids("attempts/", **{name: value}) == attempt
    assert api.ids("subscriptions/", tenant="florist") == [other.subscription.pk]
    assert api.ids("subscriptions/", tenant="nobody") == []
    assert api.ids("resends/", subscription=own.subscription.pk) == [own.resend.pk]
    assert api.ids("events/", reference="ORDER-1") == event
    assert api.ids("deliveries/", reference="ORDER-1") == delivery
    assert api.ids("attempts/", delivery=delivery[0]) == attempt
    assert len(api.ids("attempts/", status="Failed")) == 2
    assert api.ids("attempts/", status="succeeded") == []
    for path, others in {"events/": 1, "deliveries/": 1, "attempts/": 0}.items():
        assert len(api.ids(path, type="Test.Ping")) == 2
        assert len(api.ids(path, type="test.other")) == others


@pytest.mark.parametrize("spelling", ["failed", "indelivered", "WEBHOOK_FAILED", "webhook_failed"])
def test_a_failure_has_its_contracts_name_and_answers_to_any(member, failure, ping, spelling):
    api = member("a", "b", "c")
    failure("a", profile="typedit")
    failure("b")
    renamed = failure("c").subscription
    renamed.profile = "meupedido"
    renamed.save()
    ping.emit({}, tenant="b")
    rows = api.get("deliveries/", status=spelling).json()["results"]
    assert [row["status"] for row in rows] == ["WEBHOOK_FAILED", "failed", "indelivered"]


def test_a_failed_test_is_not_listed_among_the_failures(api, failure):
    failed = failure()
    test = api.post(f"{failed.path}test/").json()["id"]
    Delivery.objects.filter(uuid=test).update(status=Status.FAILED, due_at=None)
    assert api.ids("deliveries/", status="WEBHOOK_FAILED") == [str(failed.delivery.uuid)]
    assert test in api.ids("deliveries/")


def test_a_failed_test_does_not_take_its_contracts_word_for_a_lost_event(failure):
    delivery = failure().delivery
    delivery.subscription.profile = "meupedido"
    assert delivery.state == "WEBHOOK_FAILED"
    delivery.is_test = True
    assert delivery.state == "failed"


@pytest.mark.parametrize("use_tz", [True, False])
@pytest.mark.parametrize(
    ("query", "found"),
    [
        ({"since": "2026-03-10T01:30:00Z"}, True),
        ({"since": "2026-03-10t01:30:01z"}, False),
        ({"until": "2026-03-10T01:30:00Z"}, False),
        ({"until": "2026-03-10T01:30:00.001Z"}, True),
        ({"since": "2026-03-10T03:30:00 02:00"}, True),
        ({"since": "2026-03-10T03:31:00+0200"}, False),
        ({"since": "2026-03-09 22:30"}, True),
        ({"since": "2026-03-09 22:31"}, False),
        ({"since": " 2026/3/9 ", "until": "2026.03.09"}, True),
        ({"until": "2026-03-08"}, False),
        ({"since": "1970-01-01T00:00:00+14:00", "until": "9998-12-31"}, True),
    ],
)
def test_times_are_read_in_the_sites_zone_and_shown_in_utc(
    api, ping, settings, use_tz, query, found
):
    settings.TIME_ZONE, settings.USE_TZ = "America/Sao_Paulo", use_tz
    subscribe(tenant="bakery", url=URL)
    with time_machine.travel(datetime(2026, 3, 10, 1, 30, tzinfo=UTC).timestamp(), tick=False):
        ping.emit({}, tenant="bakery")
    rows = api.get("events/", **query).json()["results"]
    assert [row["created_at"] for row in rows] == ["2026-03-10T01:30:00Z"] * found


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("01/02/2027", "01/02/2027 is ambiguous"),
        ("1.2.27 10:00", "is ambiguous"),
        ("2018-02-17 23:30", "The clocks changed"),
        ("2027-02-30", "Give a date"),
        ("yesterday", "Give a date"),
        ("1767225600", "Give a date"),
        ("2027-01-01T00:00:00+99:00", "Give a date"),
        ("2027-01-01T\0", "Give a date"),
        ("0001-01-01", "The year"),
        ("9999-12-31T23:59:59-23:00", "The year"),
    ],
    ids=ascii,
)
def test_a_bad_time_is_refused_by_name(api, failure, settings, text, cause):
    settings.TIME_ZONE = "America/Sao_Paulo"
    assert cause in api.get("deliveries/", until=text).json()["until"][0]
    response = api.post(f"{failure().path}resend-failed/", {"since": text})
    assert cause in response.json()["since"][0]


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("staus", "failed"),
        ("status", "lost"),
        ("status", ["failed", "pending"]),
        ("subscription", "9" * 30),
        ("subscription", "9" * 5000),
        ("event", "7"),
        ("type", "a\0"),
        ("tenant", "a\0"),
        ("page_size", "0"),
        ("page_size", "201"),
        ("page_size", "many"),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_bad_parameter_is_refused_by_name(api, name, value):
    response = api.get("deliveries/", **{name: value})
    assert (response.status_code, list(response.json())) == (400, [name])


@pytest.mark.parametrize("path", ["subscriptions/", "deliveries/"])
@pytest.mark.parametrize("cursor", [b"p=x", b"p=", b"p=%00", b"p=" + b"9" * 40, b"o=-1", b"\xff"])
def test_a_bad_cursor_is_refused_by_name(api, path, cursor):
    response = api.get(path, cursor=b64encode(cursor).decode())
    assert (response.status_code, list(response.json())) == (400, ["cursor"])


@pytest.mark.parametrize("id_", ["x", "%00", "9" * 40, "9" * 5000], ids=lambda id_: id_[:4])
def test_an_impossible_id_is_not_found(api, id_):
    assert {api.get(f"{path}{id_}/").json()["code"] for path in LISTS} == {"not_found"}


def test_event_types_come_with_their_profiles_schema_and_example(api, declare):
    declare("test.noted", "Noted", example={"note": "Hello"})
    declare("test.nowhere", profiles=["absent"])
    types = {type_["name"]: type_ for type_ in api.get("event-types/").json()}
    assert "test.nowhere" not in types
    assert types["test.noted"] == {
        "name": "test.noted",
        "description": "Noted",
        "profiles": ["standard", "typedit"],
        "versions": [],
        "schema": {"type": "object"},
        "example": {"note": "Hello"},
    }


def test_source_addresses_are_those_of_the_settings(api, configure):
    configure(SOURCE_IPS=["203.0.113.7"])
    assert api.get("source-addresses/").json() == {"addresses": ["203.0.113.7"]}


def test_search_finds_an_order_as_its_own_screens_show_it(api, failure, declare):
    own, _ = failure("bakery"), failure("florist")
    paid = declare("order.paid", subject=lambda order: f"#{order['code']}")
    event, _ = (paid.emit({"code": "ff2458"}, tenant=key) for key in ("bakery", "florist"))
    assert api.ids("events/", search=" FF2458") == [str(event.pk)]
    [found] = api.get("deliveries/", search="#ff2458").json()["results"]
    assert (found["event"], found["subject"]) == (str(event.pk), "#ff2458")
    assert api.ids("deliveries/", search=own.delivery.uuid.hex) == [str(own.delivery.uuid)]
