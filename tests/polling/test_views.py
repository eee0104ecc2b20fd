import json
from uuid import uuid4

import pytest

from django_webhooks.profiles import Standard
from django_webhooks.worker import deliver_due
from tests.polling.calls import ACKNOWLEDGMENT, FORM, JSON, POLLING, ids, problem
from tests.support.orders import emit_order


def test_no_events_is_an_empty_204(consumer):
    response = consumer.get(POLLING)
    assert (response.status_code, response.content) == (204, b"")


def test_each_element_is_byte_for_byte_the_webhook_body(consumer, receiver):
    metadata = {"reason": "Pão 🧀 <>&\u2028\0", "code": "UNAVAILABLE_ITEM"}
    events = [emit_order(), emit_order("CANCELLED", metadata=metadata)]
    deliver_due()
    pushed = {request.json()["eventId"]: request.body for request in receiver.requests}
    response = consumer.get(POLLING)
    assert response.content == b"[%s,%s]" % tuple(pushed[event] for event in events)
    assert response["Content-Type"] == JSON
    assert "no-store" in response["Cache-Control"]


def test_a_standard_subscription_polls_its_own_envelope(log_in, subscribe, ping, receiver):
    consumer = log_in(subscribe(mode="BOTH"))
    ping.emit({"eventId": "of the data"})
    deliver_due()
    response = consumer.get(POLLING)
    assert response.content == b"[%s]" % receiver.requests[0].body
    assert consumer.post(ACKNOWLEDGMENT, response.content, JSON).status_code == 202
    assert consumer.get(POLLING).status_code == 204


def test_typedit_has_no_credentials_to_poll_with(subscribe):
    subscribed = subscribe(profile="typedit")
    assert (subscribed.client_id, subscribed.client_secret) == (None, None)


@pytest.mark.parametrize(
    ("path", "headers"),
    [
        ("/v1/events%3Apolling", {}),
        (POLLING, {"Content-Type": JSON}),
        (POLLING, {"x-polling-merchants": str(uuid4())}),
        (f"{POLLING}?format=xml", {"Accept": "text/html"}),
    ],
)
def test_the_habits_of_polling_clients_work(consumer, path, headers):
    event = emit_order()
    assert ids(consumer.get(path, headers=headers)) == [event]


@pytest.mark.parametrize(
    "query",
    [
        "eventType=CREATED&eventType=DELIVERED",
        "eventType=CREATED,DELIVERED",
        "eventType=created,+Delivered",
    ],
)
def test_types_may_be_repeated_or_joined(consumer, query):
    created, _, delivered = map(emit_order, ["CREATED", "CONFIRMED", "DELIVERED"])
    assert ids(consumer.get(f"{POLLING}?{query}")) == [created, delivered]
    assert ids(consumer.get(POLLING)) == [created, delivered]


@pytest.mark.parametrize(("value", "named"), [("", "''"), ("CONFIRMED,", "''"), ("NEW", "'NEW'")])
def test_an_unknown_or_empty_type_is_a_400_that_acknowledges_nothing(consumer, value, named):
    event = emit_order()
    assert named in problem(consumer.get(f"{POLLING}?eventType={value}"), 400)
    assert ids(consumer.get(POLLING)) == [event]


@pytest.mark.parametrize("method", ["HEAD", "POST", "OPTIONS"])
def test_only_a_get_polls(consumer, method):
    event = emit_order()
    response = consumer.generic(method, f"{POLLING}?eventType=CONFIRMED")
    assert (response.status_code, response["Allow"]) == (405, "GET")
    assert ids(consumer.get(POLLING)) == [event]


def test_a_profile_missing_from_the_settings_is_a_503(consumer, configure):
    configure(PROFILES={"standard": Standard()})
    assert "events are kept" in problem(consumer.get(POLLING), 503)


@pytest.mark.parametrize(
    "shape",
    [
        lambda id_: [{"id": id_, "orderId": str(uuid4()), "eventType": "CREATED"}],
        lambda id_: [{"id": id_}],
        lambda id_: [{"eventId": id_}],
        lambda id_: [id_, id_],
        lambda id_: [f" {id_.upper()} "],
        lambda id_: {"eventIds": [id_]},
        lambda id_: [*(str(uuid4()) for _ in range(999)), id_],
    ],
    ids=["full", "id", "echo", "repeated", "upper case", "version 2", "a thousand"],
)
def test_every_shape_of_acknowledgment_works(consumer, shape):
    first, second = emit_order(), emit_order()
    response = consumer.post(ACKNOWLEDGMENT, shape(first), JSON)
    assert (response.status_code, response.content) == (202, b"")
    assert ids(consumer.get(POLLING)) == [second]


@pytest.mark.parametrize(("encoding", "content_type"), [("utf-8-sig", JSON), ("utf-8", FORM)])
def test_a_byte_order_mark_or_curls_default_type_does_no_harm(consumer, encoding, content_type):
    body = json.dumps([emit_order()]).encode(encoding)
    assert consumer.post(ACKNOWLEDGMENT, body, content_type).status_code == 202
    assert ids(consumer.get(POLLING)) == []


def test_an_empty_acknowledgment_is_accepted(consumer):
    assert consumer.post(ACKNOWLEDGMENT, "[]", JSON).status_code == 202


@pytest.mark.parametrize(
    "item", ["", "7", 7, None, [], {}, {"id": None}, {"id": "\ud800"}], ids=ascii
)
def test_a_malformed_item_refuses_the_batch_and_is_named(consumer, item):
    event = emit_order()
    assert "Item [1]" in problem(consumer.post(ACKNOWLEDGMENT, [event, item], JSON), 400)
    assert ids(consumer.get(POLLING)) == [event]


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "not valid JSON"),
        (b'["\xff"]', 400, "'utf-8' codec"),
        (b"[" * 200_000, 400, "not valid JSON"),
        (b"null", 400, "array"),
        (b'{"eventIds": "x"}', 400, "array"),
        (json.dumps([str(uuid4())] * 1001), 400, "at most 1000"),
        (b"[]" + b" " * 2**20, 413, "1024 KiB"),
    ],
    ids=["empty", "not UTF-8", "deep", "null", "no array", "too many", "too large"],
)
def test_a_bad_body_is_refused_by_name(consumer, body, status, cause):
    assert cause in problem(consumer.generic("POST", ACKNOWLEDGMENT, body, JSON), status)


def test_the_hosts_lower_size_limit_is_a_413_too(consumer, settings):
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 10
    assert problem(consumer.post(ACKNOWLEDGMENT, [str(uuid4())], JSON), 413)


@pytest.mark.parametrize(
    ("headers", "error"), [({}, ""), ({"Authorization": "Bearer old"}, ', error="invalid_token"')]
)
def test_the_challenge_says_when_a_token_is_invalid(client, db, headers, error):
    response = client.get(POLLING, headers=headers)
    assert response["WWW-Authenticate"] == f'Bearer realm="polling"{error}'


@pytest.mark.parametrize(
    ("charset", "status"), [("utf-16", 202), ('""', 202), ("punycode", 415), ("no", 415)]
)
def test_a_body_is_read_in_its_charset_if_that_is_one(consumer, charset, status):
    body, media_type = "[]".encode("utf-16"), f"{JSON}; charset={charset}"
    assert consumer.generic("POST", ACKNOWLEDGMENT, body, media_type).status_code == status


def test_a_body_that_is_not_in_the_charset_it_names_is_refused(consumer):
    response = consumer.generic("POST", ACKNOWLEDGMENT, b'["\xff"]', f"{JSON}; charset=utf-8")
    assert "not valid text in utf-8" in problem(response, 400)
