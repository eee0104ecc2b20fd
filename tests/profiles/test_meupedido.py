import json
from datetime import timedelta
from uuid import UUID

import pytest

from django_webhooks.encoding import InvalidEventData
from django_webhooks.profiles import MeuPedido, Verdict
from django_webhooks.profiles.order_events import EVENT_TYPES
from tests.support.signed import EVENT_ID, message, signed
from tests.support.verifiers import verify_meupedido

NOW = 1_800_000_100
ORDER_ID = "33333333-3333-4333-8333-333333333333"
ORDER = {"orderURL": "https://shop.example/orders/3", "orderId": ORDER_ID}
REASON = {"reason": "Acabou o pão", "code": "UNAVAILABLE_ITEM"}
CANCELLATIONS = [name for name in EVENT_TYPES if "CANCEL" in name]


def extras(event_type, **data):
    """Return what the envelope holds after its five fixed members."""
    MeuPedido().check(event_type, ORDER | data)
    envelope = json.loads(MeuPedido().body(message(event_type, ORDER | data), NOW))
    return dict(list(envelope.items())[5:])


def test_the_request_is_as_the_contract_prints_it():
    body, headers = signed(MeuPedido(), "secret", now=NOW, event=("CREATED", ORDER))
    assert body.decode() == (
        f'{{"eventId":"{EVENT_ID}","eventType":"CREATED","orderId":"{ORDER_ID}",'
        '"orderURL":"https://shop.example/orders/3","createdAt":"2027-01-15T08:00:00Z"}'
    )
    assert verify_meupedido("secret", headers, body, now=NOW)
    del headers["X-MeuPedido-Signature"]
    assert headers == {
        "Content-Type": "application/json",
        "X-MeuPedido-Timestamp": str(NOW),
        "X-MeuPedido-Event-Id": EVENT_ID,
        "X-MeuPedido-Event-Type": "CREATED",
    }


def test_a_retry_has_the_same_body_signed_anew():
    first, second = (signed(MeuPedido(), "secret", now=now) for now in (NOW, NOW + 5))
    assert first[0] == second[0]
    assert first[1]["X-MeuPedido-Signature"] != second[1]["X-MeuPedido-Signature"]


def test_a_signature_in_upper_case_verifies():
    body, headers = signed(MeuPedido(), "secret")
    headers["X-MeuPedido-Signature"] = headers["X-MeuPedido-Signature"].upper()
    assert MeuPedido().verify(body, headers, "secret") is None


@pytest.mark.parametrize("status", [None, 302, 403, 410, 429, 503])
def test_every_failure_follows_the_same_four_attempts(status):
    verdicts = [MeuPedido().judge(failures, status, "99999", NOW) for failures in range(1, 5)]
    waits = [timedelta(seconds=seconds) for seconds in (5, 10, 20)]
    assert verdicts == [Verdict(wait, timedelta(0), False) for wait in [*waits, None]]


def test_the_terms_of_the_contract():
    profile = MeuPedido()
    assert profile.timeout == timedelta(seconds=10)
    assert profile.exhausted_state == "WEBHOOK_FAILED"
    assert (profile.disable_after, profile.disable_after_failures) == (None, 20)
    assert (profile.polling, profile.rotates_with_url) == (True, True)
    assert not (profile.accepts_any_data)
    assert not (profile.secret_per_tenant)
    assert not (profile.warn_after)
    assert (len(EVENT_TYPES), len(CANCELLATIONS)) == (15, 5)


@pytest.mark.parametrize("name", ["order.paid", "created"])
def test_only_open_delivery_types_can_be_declared(name):
    with pytest.raises(ValueError, match="use one of CREATED, "):
        MeuPedido().check_type(name)


@pytest.mark.parametrize("event_type", CANCELLATIONS)
def test_a_cancellation_must_give_its_reason(event_type):
    assert extras(event_type, metadata=REASON | {"clientId": None}) == {"metadata": REASON}
    with pytest.raises(InvalidEventData, match=r"data\.metadata\.reason is required"):
        extras(event_type)


def test_a_confirmation_always_has_metadata():
    assert extras("CONFIRMED") == {"metadata": {}}
    assert extras("CONFIRMED", metadata={"clientId": "till"}) == {"metadata": {"clientId": "till"}}


def test_pickup_metadata_is_sent_only_with_its_area():
    area = {"pickupArea": "7"}
    assert extras("PICKUP_AREA_ASSIGNED", metadata=area) == {"metadata": area}
    assert extras("PICKUP_AREA_ASSIGNED", metadata={}) == {}


def test_optional_members_are_sent_unless_null():
    present = {"sourceAppId": ORDER_ID, "virtualBrand": "Padaria"}
    assert extras("CREATED", **present) == present
    assert extras("CREATED", sourceAppId=None, virtualBrand=None, metadata=None) == {}
    assert extras("CREATED", metadata={"reason": None, "code": None}) == {}


@pytest.mark.parametrize(
    ("event_type", "data", "complaint"),
    [
        ("CREATED", {"orderId": None}, "data.orderId is required"),
        ("CREATED", {"orderId": 42}, "data.orderId must be a UUID"),
        ("CREATED", {"orderId": ORDER_ID + "\n"}, "data.orderId must be a UUID"),
        ("CREATED", {"orderURL": "/orders/private"}, "data.orderURL must be an absolute"),
        ("CREATED", {"orderURL": "https:///private"}, "data.orderURL must be an absolute"),
        ("CREATED", {"orderURL": "https://private:http/"}, "data.orderURL has an invalid host"),
        ("CREATED", {"orderURL": "https://<private>/"}, "data.orderURL has an invalid host"),
        ("CREATED", {"sourceAppId": "private"}, "data.sourceAppId must be a UUID"),
        ("CREATED", {"items": ["private"]}, "data.items is not part of a CREATED event"),
        ("CREATED", {"eventId": ORDER_ID}, "data.eventId is not part"),
        ("CREATED", {"virtualBrand": {"a": "private"}}, "data.virtualBrand must be a string"),
        ("CREATED", {"virtualBrand": "private" * 300}, "data.virtualBrand is longer than"),
        ("CREATED", {"metadata": []}, "data.metadata must be a mapping"),
        ("CREATED", {"metadata": REASON}, "data.metadata.reason is not part"),
        ("CONFIRMED", {"metadata": {"order": {}}}, "data.metadata.order is not part"),
        ("CANCELLED", {"metadata": {"reason": "private"}}, "data.metadata.code is required"),
        ("CANCELLED", {"metadata": REASON | {"code": "private"}}, "data.metadata.code must be one"),
        ("order.paid", {}, "'order.paid' is not an Open Delivery event type"),
    ],
)
def test_data_that_does_not_fit_the_envelope_is_refused(event_type, data, complaint):
    with pytest.raises(InvalidEventData) as caught:
        MeuPedido().check(event_type, ORDER | data)
    assert str(caught.value).startswith(complaint)
    assert "private" not in str(caught.value)


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        ("https://shop.example/pão/{3}|^", "https://shop.example/p%C3%A3o/%7B3%7D%7C%5E"),
        ("https://são-joão.example:8443/3", "https://xn--so-joo-3tae.example:8443/3"),
        ("https://a.example/1%?f[id]=<3>#a#b", "https://a.example/1%25?f%5Bid%5D=%3C3%3E#a%23b"),
        ("https://a@b:p@[2001:db8::1]/@me", "https://a%40b:p@[2001:db8::1]/@me"),
        ("https://legacy_erp/p%C3%A3o?s=a%2Fb+c", "https://legacy_erp/p%C3%A3o?s=a%2Fb+c"),
    ],
)
def test_the_order_url_is_sent_as_a_valid_uri(written, sent):
    for url in (written, sent):
        data = ORDER | {"orderURL": url}
        MeuPedido().check("CREATED", data)
        assert json.loads(MeuPedido().body(message("CREATED", data), NOW))["orderURL"] == sent


def test_the_test_event_points_at_no_order():
    _, data = MeuPedido().test_event()
    assert UUID(data["orderId"]).int == 0
    assert data["orderURL"].startswith("https://test.invalid/")
