import signal
import subprocess
import sys

import pytest
from django.core.exceptions import ValidationError
from django.db import connections, transaction
from django.db.models.signals import post_save

from django_webhooks import access, subscriptions
from django_webhooks.models import ApiKey, IdempotentRequest, Secret, Subscription
from django_webhooks.retention import erase_tenant
from django_webhooks.subscriptions import target
from tests.api.conftest import URL, Api
from tests.support.cluster import ROOT, Cluster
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


KILLED_POST = """
import os, signal
from django.db import transaction
from django.db.models.signals import post_save
from django.test import Client
from django_webhooks.models import AuditEntry

def kill():
    os.kill(os.getpid(), signal.SIGKILL)

def on_last_write(**kwargs):
    transaction.on_commit(kill) if os.environ["KILL"] == "after" else kill()

post_save.connect(on_last_write, AuditEntry)
headers = {"Authorization": os.environ["AUTHORIZATION"], "Idempotency-Key": "k-1"}
Client().post("/webhooks/subscriptions/", {"mode": "POLLING"}, "application/json", headers=headers)
"""


@pytest.mark.parametrize("moment", ["before", "after"])
def test_a_post_killed_around_its_commit_is_done_once(transactional_db, tmp_path, moment):
    authorization = f"Bearer {access.create_api_key('bakery', 'manager').secret}"
    overrides = {"ROOT_URLCONF": "tests.api.urls", "ALLOWED_HOSTS": ["testserver"]}
    env = Cluster(tmp_path, overrides=overrides).env
    killed = subprocess.run(
        [sys.executable, "-m", "django", "shell", "-c", KILLED_POST],
        cwd=ROOT,
        env={**env, "KILL": moment, "AUTHORIZATION": authorization},
        check=False,
    )
    assert killed.returncode == -signal.SIGKILL
    assert Subscription.objects.count() == (moment == "after")

    with later(minutes=6):
        repeat = post(Api(headers={"Authorization": authorization}), body={"mode": "POLLING"})

    assert (repeat.status_code, repeat.json()["id"]) == (201, Subscription.objects.get().pk)
    assert ("Idempotent-Replayed" in repeat) == (moment == "after")
    assert subscriptions.authenticate_client(
        repeat.json()["client_id"], repeat.json()["client_secret"]
    )


def test_an_error_after_the_commit_does_not_free_the_key(transactional_db, api):
    def fail_after_commit(**kwargs):
        transaction.on_commit(lambda: 1 / 0)

    post_save.connect(fail_after_commit, Subscription)
    try:
        with pytest.raises(ZeroDivisionError):
            post(api)
    finally:
        post_save.disconnect(fail_after_commit, Subscription)
    assert "Idempotent-Replayed" in post(api)
    assert Subscription.objects.count() == 1


@pytest.mark.parametrize("fails", [True, False])
def test_a_slow_request_that_its_repeat_overtook_changes_nothing(api, monkeypatch, fails):
    def overtaken(changes):
        monkeypatch.setattr(target, "names_looked_up", look_up)
        with later(minutes=6):
            assert post(api).status_code == 201
        if fails:
            raise ValidationError("Too late.")
        return look_up(changes)

    look_up = target.names_looked_up
    monkeypatch.setattr(target, "names_looked_up", overtaken)
    assert post(api).status_code == 409
    assert post(api).json()["id"] == Subscription.objects.get().pk


def test_no_transaction_waits_for_the_dns(transactional_db, api, dns):
    own = connections["default"]
    in_transaction = []

    def answer():
        in_transaction.append(own.in_atomic_block)
        return ["10.0.0.1"]

    dns.update({"shop.example": answer, "login.example": answer})
    oauth2 = {"token_url": "https://LOGIN.example/", "client_id": "a", "client_secret": "b"}
    refusal = post(api, body={"url": URL, "oauth2": oauth2})
    assert set(refusal.json()) == {"url", "oauth2"}
    assert in_transaction == [False, False]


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
