import sys

import pytest
from django.core.exceptions import ValidationError

from django_webhooks import access, subscriptions
from django_webhooks.models import ApiKey, IdempotentRequest, Secret, Subscription
from django_webhooks.retention import erase_tenant
from tests.api.conftest import URL
from tests.support.later import later


def post(caller, path="subscriptions/", body=None, key="k-1"):
    body = {"url": URL} if body is None else body
    return caller.post(path, body, headers={"Idempotency-Key": key})


def test_a_repeat_gets_the_first_response_and_makes_nothing(api):
    first, repeat = post(api), post(api, key=' "k-1"')
    assert (repeat.status_code, repeat.json()) == (201, first.json())
    assert ("Idempotent-Replayed" in first, repeat["Idempotent-Replayed"]) == (False, "true")
    assert Subscription.objects.count() == 1
    stored = str(list(IdempotentRequest.objects.values()))
    assert first.json()["secret"] not in stored
    assert "/hook" not in stored


def test_a_repeated_rotation_rotates_once(api, failure):
    path = f"{failure().path}rotate-secret/"
    secrets = {post(api, path, {"revoke": True}).json()["secret"] for _ in range(2)}
    assert secrets == {Secret.objects.get().value}


def test_a_key_is_one_callers_and_lasts_a_day(api, member):
    post(api)
    post(member("bakery"))
    with later(hours=25):
        post(api)
    assert Subscription.objects.count() == 3


def test_a_key_is_refused_for_another_request_unless_the_first_failed(api):
    assert post(api, body={"url": "ftp://shop.example/"}).status_code == 400
    assert post(api).status_code == 201
    assert post(api, body={"url": f"{URL}2"}).json()["code"] == "idempotency_key_reused"
    assert post(api, key="k" * 256).status_code == 400


def test_a_repeat_during_the_first_request_is_refused(api, monkeypatch):
    prepare, repeats = subscriptions.prepare_subscribe, []

    def meanwhile(**options):
        repeats.append(post(api))
        return prepare(**options)

    monkeypatch.setattr(subscriptions, "prepare_subscribe", meanwhile)
    assert post(api).status_code == 201
    assert [repeat.json()["code"] for repeat in repeats] == ["idempotency_key_in_use"]


def test_the_key_of_a_killed_request_is_free_after_five_minutes(api, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(subscriptions, "prepare_subscribe", lambda **options: sys.exit())
        with pytest.raises(SystemExit):
            post(api)
    with later(minutes=4):
        assert post(api).status_code == 409
    with later(minutes=6):
        assert post(api).status_code == 201
    with later(hours=23):
        assert "Idempotent-Replayed" in post(api)
    assert Subscription.objects.count() == 1


def test_a_slow_request_that_fails_leaves_the_response_of_its_repeat(api, monkeypatch):
    def overtaken(**options):
        patch.undo()
        with later(minutes=6):
            assert post(api).status_code == 201
        raise ValidationError("Too late.")

    with monkeypatch.context() as patch:
        patch.setattr(subscriptions, "prepare_subscribe", overtaken)
        assert post(api).status_code == 409
    assert "Idempotent-Replayed" in post(api)


@pytest.mark.parametrize(("path", "member"), [("api-keys/", "secret"), ("portal-links/", "url")])
def test_a_token_is_not_stored_for_a_repeat(keyed, path, member):
    owner = keyed(role="owner")
    first, repeat = (post(owner, path, {}).json() for _ in range(2))
    assert first[member]
    assert repeat == {**first, member: None}
    assert ApiKey.objects.count() == 1 + (member == "secret")


def test_a_response_is_not_repeated_to_one_who_has_left_and_goes_with_its_tenant(member):
    api = member("bakery", "florist")
    post(api, body={"url": URL, "tenant": "bakery"})
    access.revoke(api.user, "bakery")
    assert post(api, body={"url": URL, "tenant": "bakery"}).status_code == 403
    erase_tenant("bakery")
    assert not IdempotentRequest.objects.exists()
