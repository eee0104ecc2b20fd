from datetime import timedelta

import pytest

from django_webhooks.profiles import Typedit, Verdict
from tests.support.signed import DELIVERY_ID, signed
from tests.support.verifiers import verify_typedit

NOW = 1_800_000_100
EVENT = ("article.published", {"title": "Pão 🧀"})


def test_the_request_is_as_the_contract_prints_it():
    body, headers = signed(Typedit(), "secret", now=NOW, event=EVENT)
    assert body.decode() == (
        '{"event":"article.published","delivered_at":"2027-01-15T08:01:40Z",'
        '"data":{"title":"Pão 🧀"}}'
    )
    assert verify_typedit("secret", headers, body, now=NOW)
    assert headers.pop("X-Typedit-Signature").startswith(f"t={NOW},v1=")
    assert headers == {
        "Content-Type": "application/json",
        "X-Typedit-Event": "article.published",
        "X-Typedit-Delivery": DELIVERY_ID,
    }


def test_a_retry_has_a_new_time_and_the_same_delivery_id():
    body, headers = signed(Typedit(), "secret", now=NOW + 30, event=EVENT)
    assert b'"delivered_at":"2027-01-15T08:02:10Z"' in body
    assert headers["X-Typedit-Delivery"] == DELIVERY_ID


def test_only_the_newest_secret_signs_under_the_brand():
    body, headers = signed(Typedit(brand="Acme"), "new", "old")
    assert verify_typedit("new", headers, body, brand="Acme")
    assert not any("Typedit" in name for name in headers)


@pytest.mark.parametrize("status", [None, 302, 403, 410, 429, 503])
def test_every_failure_follows_the_same_six_attempts(status):
    verdicts = [Typedit().judge(failures, status, "99999", NOW) for failures in range(1, 7)]
    waits = [timedelta(seconds=seconds) for seconds in (30, 300, 1800, 7200, 28800)]
    assert verdicts == [Verdict(wait, timedelta(0), False) for wait in [*waits, None]]


def test_the_terms_of_the_contract():
    profile = Typedit()
    assert profile.timeout == timedelta(seconds=30)
    assert profile.exhausted_state == "indelivered"
    assert (profile.disable_after, profile.disable_after_failures) == (None, None)
    assert profile.secret_per_tenant
    assert not (profile.polling)
    assert not (profile.rotates_with_url)
    assert not (profile.secret_overlap)
