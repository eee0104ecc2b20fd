import hmac
from uuid import UUID

import pytest

from django_webhooks import registry
from django_webhooks.profiles import InvalidSignature, MeuPedido, OpenDelivery
from django_webhooks.subscriptions import rotate_credentials
from django_webhooks.worker import deliver_due
from tests.support.orders import order_data
from tests.support.signed import message, signed

APP_ID = "44444444-4444-4444-8444-44444444444a"
profile = OpenDelivery(app_id=f" {APP_ID.upper()} ")


def merchant_id(**fields):
    sent = message("CREATED", order_data())._replace(**fields)
    return profile.headers(sent, b"{}", ["secret"], 0)["X-App-MerchantId"]


def test_the_request_is_as_the_specification_says():
    event = ("CREATED", order_data())
    body, headers = signed(profile, "the client secret", event=event)
    assert body == signed(MeuPedido(), "secret", event=event)[0]
    assert UUID(headers.pop("X-App-MerchantId"))
    assert headers == {
        "Content-Type": "application/json",
        "X-App-Id": APP_ID,
        "X-App-Signature": hmac.new(b"the client secret", body, "sha256").hexdigest(),
    }


def test_a_delivery_is_signed_with_the_polling_client_secret(
    configure, declare, subscribe, receiver
):
    configure(PROFILES={"open-delivery": profile})
    registry.declarations.clear()
    created = declare("CREATED", profiles=["open-delivery"])
    made = subscribe("/v1/newEvent", metadata={"merchant_id": "till-1"})
    created.emit(order_data())
    deliver_due()
    rotated = rotate_credentials(made.subscription)
    created.emit(order_data())
    deliver_due()

    for request, issued in zip(receiver.wait_for(2), (made, rotated), strict=True):
        expected = hmac.new(issued.client_secret.encode(), request.body, "sha256").hexdigest()
        assert request.headers["X-App-Signature"] == expected
        assert request.headers["X-App-MerchantId"] == "till-1"


def test_it_verifies_at_any_time_as_no_time_is_signed():
    body, headers = signed(profile, "secret", now=0)
    profile.verify(body, headers, "secret")
    with pytest.raises(InvalidSignature):
        profile.verify(body + b" ", headers, "secret")


def test_the_merchant_id_is_the_subscriptions_or_else_stable_for_the_tenant():
    given = f"22815773000169-{APP_ID}"
    assert merchant_id(tenant="a", metadata={"merchant_id": given}) == given
    assert merchant_id(tenant="a") == merchant_id(tenant="a") != merchant_id(tenant="b")


def test_a_merchant_id_cannot_add_a_header():
    assert merchant_id(metadata={"merchant_id": "a\r\nX: é"}) == "a%0D%0AX:%20%C3%A9"
