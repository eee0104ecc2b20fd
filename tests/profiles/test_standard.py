import json
import time
from datetime import UTC, datetime, timedelta

import pytest
import svix.webhooks
from standardwebhooks import Webhook, WebhookVerificationError

from django_webhooks.profiles import Standard
from tests.support.signed import EVENT_ID, message, signed

NOW = 1_800_000_000
profile = Standard()


def test_the_published_test_vector():
    secret, body = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw", b'{"test": 2432232314}'
    sent = message("a", {})._replace(event_id="msg_p5jXN8AQM9LWM0D4loKWxJek")
    assert profile.headers(sent, body, [secret], 1614265330) == {
        "Content-Type": "application/json",
        "webhook-id": "msg_p5jXN8AQM9LWM0D4loKWxJek",
        "webhook-timestamp": "1614265330",
        "webhook-signature": "v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
    }


def test_the_official_library_verifies_with_either_secret_of_a_rotation():
    new, old = profile.new_secret(), profile.new_secret()
    data = {"name": "Pão de queijo 🧀 Привет <>& \u2028 a\x00b"}
    body, headers = signed(profile, new, old, event=("order.paid", data))
    expected = {
        "id": EVENT_ID,
        "type": "order.paid",
        "timestamp": "2027-01-15T08:00:00.900Z",
        "data": data,
    }
    assert Webhook(new).verify(body, headers) == Webhook(old).verify(body, headers) == expected
    assert list(json.loads(body)) == list(expected)
    with pytest.raises(WebhookVerificationError):
        Webhook(profile.new_secret()).verify(body, headers)


@pytest.mark.parametrize(
    "paste", [str, lambda s: s.removeprefix("whsec_"), lambda s: s.rstrip("=")]
)
def test_what_the_official_library_signs_verifies(paste):
    secret, now = profile.new_secret(), int(time.time())
    signature = Webhook(secret).sign("msg_1", datetime.fromtimestamp(now, UTC), "{}")
    headers = {
        "webhook-id": "msg_1",
        "webhook-timestamp": str(now),
        "webhook-signature": f"v1a,another-scheme {signature}",
    }
    assert profile.verify(b"{}", headers, paste(secret)) is None


def test_the_svix_library_verifies_the_svix_prefix():
    from_svix = Standard(prefix="svix")
    secret = from_svix.new_secret()
    body, headers = signed(from_svix, secret)
    assert set(headers) == {"Content-Type", "svix-id", "svix-timestamp", "svix-signature"}
    svix.webhooks.Webhook(secret).verify(body, headers)
    with pytest.raises(svix.webhooks.WebhookVerificationError):
        svix.webhooks.Webhook(from_svix.new_secret()).verify(body, headers)


def test_the_timestamp_keeps_every_millisecond():
    for millisecond in range(1000):
        sent = message("a", {})._replace(created_at=(NOW * 1000 + millisecond) / 1000)
        timestamp = json.loads(profile.body(sent, NOW))["timestamp"]
        assert timestamp == f"2027-01-15T08:00:00.{millisecond:03}Z"


def test_a_retry_has_the_same_body():
    secret = profile.new_secret()
    assert signed(profile, secret, now=NOW)[0] == signed(profile, secret, now=NOW + 5)[0]


def test_the_terms_of_the_contract():
    assert profile.timeout == timedelta(seconds=15)
    assert profile.exhausted_state == "failed"
    assert (profile.disable_after, profile.disable_after_failures) == (timedelta(days=5), None)
    assert profile.secret_overlap == timedelta(hours=24)
    assert profile.polling


def test_ten_attempts_with_waits_that_jitter_upward():
    for failures, seconds in enumerate([5, 300, 1800, 7200, 18000, 36000, 50400, 72000, 86400], 1):
        waits = {profile.judge(failures, 500, "", NOW).retry_in.total_seconds() for _ in range(20)}
        assert seconds <= min(waits) < max(waits) <= seconds * 1.1
    assert profile.judge(10, 429, "60", NOW).retry_in is None


@pytest.mark.parametrize(
    ("retry_after", "seconds"),
    [
        (" 120 ", 120),
        ("Fri, 15 Jan 2027 08:02:00 GMT", 120),
        ("Friday, 15-Jan-27 08:02:00 GMT", 120),
        ("Fri Jan 15 08:02:00 2027", 120),
        ("Fri, 15 Jan 2027 05:02:00 -0300", 120),
        ("Fri, 15 Jan 2100 08:00:00 GMT", 86400),
        pytest.param("9" * 5000, 86400, id="endless"),
    ],
)
def test_retry_after_lengthens_the_wait_up_to_a_day(retry_after, seconds):
    assert profile.judge(1, 503, retry_after, NOW).retry_in == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    "retry_after",
    [
        *["1", "-90", "soon", "nan", "inf", "1e9", "²", "\x00", ", , , , ,"],
        "Thu, 01 Jan 2015 00:00:00 GMT",
        "Fri, 15 Jan 99999999999999999999 08:00:00 GMT",
    ],
)
def test_a_short_past_or_unreadable_retry_after_changes_nothing(retry_after):
    assert 5 <= profile.judge(1, 503, retry_after, NOW).retry_in.total_seconds() <= 5.5


@pytest.mark.parametrize(
    ("status", "retry_after", "seconds"),
    [
        *[(status, "", 1) for status in (429, 502, 504)],
        *[(status, "30", 30) for status in (429, 502, 503, 504)],
        (429, "7200", 3600),
        (503, "", 0),
        (500, "30", 0),
        (None, "", 0),
    ],
)
def test_an_overloaded_endpoint_is_paused(status, retry_after, seconds):
    assert profile.judge(1, status, retry_after, NOW).pause == timedelta(seconds=seconds)


def test_only_410_disables():
    assert [s for s in range(300, 600) if profile.judge(1, s, "", NOW).disable] == [410]
