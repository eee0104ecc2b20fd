"""The fields for moving in, filtering, versions and authenticating towards the receiver."""

import json
import re
from pathlib import Path

import pytest
from rest_framework import serializers

from django_webhooks.api.document import build
from django_webhooks.models import AuditEntry, Secret, Subscription
from django_webhooks.profiles import Standard
from django_webhooks.worker import deliver_due
from tests.api.conftest import URL
from tests.api.test_subscriptions import create

OAUTH2 = {"token_url": "https://login.example/token", "client_id": "id", "client_secret": "s3cr3t"}


class V1(serializers.Serializer):
    total = serializers.IntegerField()


class V2(serializers.Serializer):
    amount = serializers.IntegerField(source="total")


class Order:
    total = 150


@pytest.fixture
def paid(declare):
    return declare("order.paid", serializer={"1": V1, "2": V2})


def test_an_existing_secret_is_kept_and_an_external_id_makes_a_repeat_harmless(api):
    secrets = [Standard().new_secret() for _ in range(2)]
    body = {"url": URL, "secret": secrets, "external_id": "ep_1", "metadata": {"plan": "gold"}}
    first, repeat = api.post("subscriptions/", body), api.post("subscriptions/", body)
    assert (first.status_code, repeat.status_code) == (201, 200)
    assert repeat.json() == {**first.json(), "secret": None, "client_secret": None}
    assert repeat.json()["metadata"] == {"plan": "gold"}
    assert [secret.value for secret in Secret.objects.order_by("-pk")] == secrets
    assert AuditEntry.objects.count() == 1
    assert create(api, secret=secrets[0])[0]["secret"] == secrets[0]
    assert api.ids("subscriptions/", external_id=" ep_1") == [first.json()["id"]]


def test_a_filter_and_a_version_decide_what_is_sent(api, paid, receiver):
    made, path = create(api, url=receiver.url(), version="1", filter={"total__gte": 100})
    assert (made["version"], made["filter"]) == ("1", {"total__gte": 100})
    create(api, url=receiver.url(), filter={"amount__gte": 200})
    newest, _ = create(api, url=receiver.url())
    paid.emit(Order(), tenant="bakery")
    rows = api.get("deliveries/").json()["results"]
    assert {
        row["subscription"]: api.get(f"deliveries/{row['id']}/").json()["data"] for row in rows
    } == {
        made["id"]: {"total": 150},
        newest["id"]: {"amount": 150},
    }
    moved = api.patch(path, {"version": "2", "filter": None}).json()
    assert (moved["version"], moved["filter"], moved["secret"]) == ("2", None, None)


def test_a_filter_that_a_type_can_never_pass_is_refused_or_pointed_out(api, paid):
    body = {"url": URL, "events": [paid.name], "filter": {"amount__gte": "much"}}
    assert api.post("subscriptions/", body).json() == {
        "filter": ["amount is at least much: Give a whole number, such as 20."]
    }
    made, _ = create(api, filter={"amount__gte": 1})
    [warning] = made["filter_warnings"]
    assert warning.startswith("These events are never sent")
    assert paid.name not in warning


def test_each_version_is_listed_sampled_and_documented(api, paid):
    [listed] = [t for t in api.get("event-types/", version="1").json() if t["name"] == paid.name]
    assert (listed["versions"], list(listed["example"])) == (["1", "2"], ["total"])
    for version, member in {"1": "total", "": "amount"}.items():
        [body] = api.get("event-types/order.paid/samples/", version=version).json()
        assert list(body["data"]) == [member]
    assert {f"order.paid (standard, version {n})" for n in "12"} <= build()["webhooks"].keys()
    assert api.get("event-types/order.paid/samples/", version="3").json().keys() == {"version"}
    assert api.get("event-types/order.paid/samples/", profile="meupedido").json().keys() == {
        "profile"
    }
    assert api.get("event-types/order.lost/samples/").status_code == 404


def test_credentials_are_never_shown_and_do_not_follow_the_url_to_another_host(api, ca):
    pem = ca.issue_cert("client.example").private_key_and_cert_chain_pem.bytes().decode()
    made, path = create(api, oauth2=OAUTH2, client_certificate=pem)
    assert made["has_oauth2"]
    assert made["client_certificate_expires_at"]
    assert not re.search("s3cr3t|PRIVATE KEY", str(made) + api.get(path).text)
    moved = api.patch(path, {"url": "https://other.example/"}).json()
    assert moved["dropped_credentials"] == ["oauth2", "client_certificate"]
    assert (moved["has_oauth2"], moved["client_certificate_expires_at"]) == (False, None)


@pytest.mark.parametrize("value", [5.5, ["x"], {"x": {"y": [None]}}, "\ud800", True])
def test_values_of_any_shape_are_refused_by_name(api, value):
    bad = dict.fromkeys(["filter", "version", "oauth2", "client_certificate", "secret"], value)
    assert api.post("subscriptions/", {"url": URL, **bad}).json().keys() == bad.keys()
    assert not Subscription.objects.exists()


def test_a_viewer_sees_the_public_keys_and_nobody_the_private_one(api, keyed, configure):
    configure(PROFILES={"standard": Standard(signing="ed25519")})
    made, path = create(api)
    rotated = api.post(f"{path}rotate-secret/").json()["secret"]
    assert keyed(role="viewer").get(path).json()["public_keys"] == [rotated, made["secret"]]
    assert {rotated[:5], made["secret"][:5]} == {"whpk_"}


def test_a_test_event_may_be_a_chosen_type_except_where_it_could_pass_for_an_order(
    api, paid, receiver
):
    _, path = create(api, url=receiver.url(), version="1")
    assert api.post(f"{path}test/", {"type": "Order.Paid"}).json()["type"] == "order.paid"
    deliver_due()
    assert receiver.wait_for(1)[0].json()["data"].keys() == {"total", "test"}
    _, path = create(api, profile="meupedido")
    assert api.post(f"{path}test/", {"type": "CREATED"}).json().keys() == {"type"}


def test_the_manuals_zapier_recipe_works(keyed, paid, receiver):
    manual = (Path(__file__).parents[2] / "docs/api.md").read_text().partition("## Zapier")[2]
    rows = re.findall(r"^\| ([\w ]+) \| `(\w+) (\S+)` \| `?(.*?)`? ?\|$", manual, re.MULTILINE)
    steps, zap = {step: request for step, *request in rows}, keyed()

    def run(step, id_=0):
        method, path, body = steps[step]
        path = path.replace("{{bundle.subscribeData.id}}", str(id_))
        response = zap.call(
            method, path, body.replace("{{bundle.targetUrl}}", receiver.url()).encode()
        )
        assert response.status_code < 300
        return response.content and json.loads(response.content)

    run("Test the key")
    subscribed, [sample] = run("Subscribe"), run("Perform list")
    paid.emit(Order(), tenant="bakery")
    deliver_due()
    sent = receiver.wait_for(1)[0].json()
    assert (sent.keys(), sent["data"].keys()) == (sample.keys(), sample["data"].keys())
    run("Unsubscribe", subscribed["id"])
    assert not Subscription.objects.live().exists()
