import pytest
from django.core.exceptions import ValidationError

from django_webhooks.transport.headers import clean_headers


def test_names_and_values_are_trimmed():
    headers = {" X-Api-Key ": "\ufeff a b\n", "Authorization": "Bearer t"}
    assert clean_headers(headers, ()) == {"X-Api-Key": "a b", "Authorization": "Bearer t"}


@pytest.mark.parametrize(
    ("headers", "code", "named"),
    [
        ({"X-Key: hunter2": "hunter2"}, "name", "X-Key"),
        ({"": "hunter2"}, "name", "“”"),
        ({"X" * 65: "hunter2"}, "name", "XXX"),
        ({"X-Key": "hunter2\r\nHost: b"}, "value", "X-Key"),
        ({"X-Key": "hunter2\0"}, "value", "X-Key"),
        ({"X-Key": "hunter2🧀"}, "value", "X-Key"),
        ({"X-Key": " "}, "value", "X-Key"),
        ({"X-Key": None}, "value", "X-Key"),
        ({"X-Key": "hunter2", "x-key ": "hunter2"}, "duplicate", "x-key"),
        ({"HOST": "hunter2"}, "reserved", "HOST"),
        ({"Content-Length": "hunter2"}, "reserved", "Content-Length"),
        ({"Transfer-Encoding": "hunter2"}, "reserved", "Transfer-Encoding"),
        *[({name: "hunter2"}, "reserved", name) for name in ("TE", "Keep_Alive", "Upgrade")],
        ({"webhook-signature": "hunter2"}, "reserved", "webhook-signature"),
        ({"Webhook_Signature": "hunter2"}, "reserved", "Webhook_Signature"),
        ({"X-A": "hunter2" * 300, "X-B": "hunter2" * 300}, "too_long", "X-B"),
        ({f"X-{number}": "hunter2" for number in range(21)}, "too_many", "20"),
    ],
)
def test_a_refusal_names_the_header_and_never_its_value(headers, code, named):
    with pytest.raises(ValidationError) as caught:
        clean_headers(headers, ["Webhook-Signature"])
    (message,) = caught.value.messages
    assert caught.value.code == code
    assert named in message
    assert "hunter2" not in message
