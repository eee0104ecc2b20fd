import json
import logging

import pytest

from django_webhooks import subscriptions, tasks
from django_webhooks.models import (
    AuditEntry,
    Delivery,
    Endpoint,
    Secret,
    Subscription,
    Tenant,
    clock,
)
from django_webhooks.profiles import Standard
from django_webhooks.worker import deliver_due
from tests.api.conftest import URL

MASK = subscriptions.MASK


def create(api, **body):
    response = api.post("subscriptions/", {"url": URL, **body})
    assert response.status_code == 201, response.json()
    return response.json(), f"subscriptions/{response.json()['id']}/"


def test_an_integrator_subscribes_tests_and_reads_the_attempt(api, receiver):
    made, path = create(api, url=receiver.url("/hook"), headers={"X-Key": "k1"})
    delivery = api.post(f"{path}test/").json()
    assert (delivery["status"], delivery["is_test"]) == ("pending", True)

    deliver_due()

    (request,) = receiver.wait_for(1)
    Standard().verify(request.body, dict(request.headers), made["secret"])
    assert request.headers["X-Key"] == "k1"
    assert api.get(f"deliveries/{delivery['id']}/").json()["status"] == "delivered"
    (attempt,) = api.get("attempts/", delivery=delivery["id"]).json()["results"]
    assert (attempt["succeeded"], attempt["status_code"]) == (True, 200)


def test_secrets_appear_only_in_the_response_that_made_them(api, caplog):
    caplog.set_level(logging.INFO)
    made, path = create(api, url="https://u:hunter2@shop.example/", headers={"X-Key": "k-9931"})
    assert subscriptions.authenticate_client(made["client_id"], made["client_secret"])
    assert (made["url"], made["headers"]) == ("https://***@shop.example/", {"X-Key": MASK})
    later = [api.get(path), api.get("subscriptions/"), api.patch(path, {"description": "Till"})]
    seen = str([*(each.content for each in later), caplog.text, *AuditEntry.objects.values()])
    for secret in (made["secret"], made["client_secret"], "hunter2", "k-9931"):
        assert secret not in seen


def test_controls_are_set_changed_and_otherwise_left_alone(api):
    controls = {
        "max_in_flight": 2,
        "rate_limit": 5,
        "ordered": True,
        "contact_email": "ops@shop.example",
        "language": "pt-br",
        "mode": "BOTH",
    }
    made, path = create(api, **controls)
    assert made.items() >= controls.items()
    assert api.patch(path, {"rate_limit": None}).status_code == 200
    assert api.get(path).json().items() >= {**controls, "rate_limit": None}.items()


def test_a_masked_header_sent_back_keeps_its_value(api):
    _, path = create(api, headers={"X-Key": "k1"})
    api.patch(path, {"headers": {"X-Key": MASK, "X-Other": "k2"}})
    assert Subscription.objects.get().headers == {"X-Key": "k1", "X-Other": "k2"}


def test_moving_to_another_host_reports_the_headers_it_dropped(api):
    _, path = create(api, headers={"X-Key": "k1"})
    assert api.patch(path, {"url": f"{URL}/v2"}).json()["dropped_headers"] == []
    moved = api.patch(path, {"url": "https://other.example/"}).json()
    assert (moved["dropped_headers"], moved["headers"]) == (["X-Key"], {})


@pytest.mark.parametrize(("profile", "rotates"), [("meupedido", True), ("standard", False)])
def test_sending_the_same_url_rotates_the_secret_where_the_profile_says(api, profile, rotates):
    made, path = create(api, profile=profile)
    assert api.patch(path, {"description": "Till"}).json()["secret"] is None
    secret = api.patch(path, {"url": URL}).json()["secret"]
    assert (secret not in (None, made["secret"])) == rotates
    assert Secret.objects.get().value == (secret or made["secret"])


def test_rotation_overlaps_unless_revoked(api):
    _, path = create(api)
    api.post(f"{path}rotate-secret/")
    assert Secret.objects.count() == 2
    secret = api.post(f"{path}rotate-secret/", {"revoke": True}).json()["secret"]
    assert Secret.objects.get().value == secret


def test_revealing_a_tenants_secret_records_who_asked(api):
    first, _ = create(api, profile="typedit")
    second, path = create(api, profile="typedit")
    assert second["secret"] is None
    assert api.post(f"{path}reveal-secret/").json() == {
        "secret": first["secret"],
        "subscriptions": [first["id"], second["id"]],
    }
    entry = api.get("history/", subscription=second["id"]).json()["results"][0]
    assert (entry["actor_name"], entry["via"]) == (api.user.username, "api")
    assert entry["message"] == "Revealed the secret."


@pytest.mark.parametrize(("profile", "rotates"), [("standard", False), ("meupedido", True)])
def test_the_history_says_rotated_only_where_saving_a_url_rotates(api, profile, rotates):
    _, path = create(api, profile=profile, mode="POLLING", url=None)
    assert api.patch(path, {"url": URL}).json()["secret"]
    said = " ".join(entry["message"] for entry in api.get("history/").json()["results"])
    assert "Changed: URL." in said
    assert ("rotated" in said) is rotates


def test_replacing_the_secrets_ends_a_polling_token_too(api, client, settings):
    settings.ROOT_URLCONF = "example_project.urls"
    made, path = create(api)
    form = {"grant_type": "client_credentials", "client_id": made["client_id"]}

    def token_for(client_secret):
        return client.post("/open-delivery/oauth/token", {**form, "client_secret": client_secret})

    headers = {"Authorization": f"Bearer {token_for(made['client_secret']).json()['access_token']}"}
    new = api.post(f"{path}replace-secrets/").json()
    assert (new["subscriptions"], new["client_id"]) == ([made["id"]], made["client_id"])
    assert new["secret"] not in (None, made["secret"])
    assert client.get("/open-delivery/v1/events:polling", headers=headers).status_code == 401
    assert token_for(made["client_secret"]).status_code == 401
    assert token_for(new["client_secret"]).status_code == 200


def test_rotating_credentials_ends_the_old_ones(api):
    made, path = create(api)
    new = api.post(f"{path}rotate-credentials/").json()
    assert subscriptions.authenticate_client(**new)
    assert not subscriptions.authenticate_client(made["client_id"], made["client_secret"])


@pytest.mark.parametrize(
    ("options", "verb", "cause"),
    [
        ({}, "reveal-secret", "only once"),
        ({"profile": "typedit"}, "rotate-credentials", "no polling"),
        ({"mode": "POLLING", "url": None}, "test", "only polls"),
    ],
)
def test_what_the_subscription_cannot_do_is_a_conflict(api, options, verb, cause):
    _, path = create(api, **options)
    response = api.post(f"{path}{verb}/")
    assert response.status_code == 409
    assert cause in response.json()["detail"]


def test_pause_resume_and_reactivate_show_in_the_state(api):
    _, path = create(api)
    assert api.post(f"{path}pause/").json()["state"] == "paused"
    assert api.post(f"{path}resume/").json()["state"] == "unconfirmed"
    Endpoint.objects.update(disabled_at=clock.now(), disabled_reason="gone")
    assert api.get(path).json()["health"]["disabled_reason"] == "gone"
    assert api.post(f"{path}reactivate/").json()["state"] == "unconfirmed"


def test_clearing_the_queue_says_how_many_left_it(api, ping):
    _, path = create(api)
    ping.emit_many([{}, {}], tenant="bakery")
    assert api.post(f"{path}clear-queue/").json() == {"count": 2}
    assert len(api.ids("deliveries/", status="cleared")) == 2


def test_one_delivery_is_resent_under_its_id(api, failure):
    uuid = str(failure().delivery.uuid)
    response = api.post(f"deliveries/{uuid.upper()}/resend/")
    assert response.status_code == 202
    assert (response.json()["id"], response.json()["status"]) == (uuid, "pending")


def test_a_bulk_resend_shows_its_progress(api, failure):
    job = api.post(f"{failure().path}resend-failed/", {"since": "2020-01-01"}).json()
    assert (job["total"], job["queued"], job["finished_at"]) == (1, 0, None)
    tasks.continue_resend(job["id"])
    job = api.get(f"resends/{job['id']}/").json()
    assert job["queued"] == 1
    assert job["finished_at"]
    assert Delivery.objects.get().status == "pending"


def test_test_events_are_limited(api):
    _, path = create(api)
    responses = [api.post(f"{path}test/") for _ in range(11)]
    assert [each.status_code for each in responses] == [202] * 10 + [429]
    assert responses[-1]["Retry-After"] == "60"


def test_subscriptions_are_limited(api, configure):
    configure(SUBSCRIPTIONS_PER_TENANT=1)
    _, path = create(api)
    assert "limit is 1" in api.post("subscriptions/", {"url": URL}).json()["tenant"][0]
    assert api.call("DELETE", path).status_code == 204
    create(api)


def test_a_user_of_several_tenants_must_name_one(member):
    api = member("bakery", "florist", "florist ")
    assert "Name one" in api.post("subscriptions/", {"url": URL}).json()["tenant"][0]
    assert create(api, tenant=" bakery ")[0]["tenant"] == "bakery"
    assert create(api, tenant="florist ")[0]["tenant"] == "florist "


@pytest.mark.parametrize("body", [{}, {"tenant": ""}, {"tenant": "new"}])
def test_a_user_of_no_tenant_cannot_subscribe(member, body):
    assert list(member().post("subscriptions/", {"url": URL, **body}).json()) == ["tenant"]
    assert not Tenant.objects.exists()


def test_a_superuser_may_name_a_new_tenant(root):
    assert create(root)[0]["tenant"] == ""
    assert create(root, tenant="new")[0]["tenant"] == "new"
    assert create(root, tenant="")[0]["tenant"] == ""
    for key in ("x" * 256, "a\nb"):
        assert list(root.post("subscriptions/", {"url": URL, "tenant": key}).json()) == ["tenant"]
    assert Tenant.objects.count() == 2


@pytest.mark.parametrize("fault", ["profile", "key"])
def test_a_lost_profile_or_key_is_never_a_server_error(api, failure, configure, fault):
    own = failure(profile="typedit", headers={"X-Key": "k1"})
    if fault == "profile":
        configure(PROFILES={"standard": Standard()})
    else:
        configure(ENCRYPTION_KEYS=["another"])
    for path in (own.path, "deliveries/", "attempts/"):
        assert api.get(path).status_code == 200
    assert api.post(f"{own.path}reveal-secret/").status_code == 409
    assert api.patch(own.path, {"url": URL}).status_code in (400, 409)
    for verb in ("rotate-secret", "rotate-credentials", "test", "reactivate-and-resend", "pause"):
        assert api.post(f"{own.path}{verb}/").status_code in (200, 202, 409)
    assert api.call("DELETE", own.path).status_code == 204


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("url", "http://shop.example/"),
        ("url", "https://intranet.example/"),
        ("url", "https://shop.example/\0"),
        ("url", "https://shop.example/\ud800"),
        ("url", ["https://shop.example/"]),
        ("url", None),
        ("description", "a\0b"),
        ("description", "\udc00"),
        ("description", "x" * 201),
        ("mode", "SMOKE"),
        ("events", "*"),
        ("events", []),
        ("events", ["no.such.event"]),
        ("events", [["*"]]),
        ("headers", {"Host": "other.example"}),
        ("headers", {"X-Key": "a\r\nb"}),
        ("headers", {"\ud800": "a"}),
        ("headers", {"X-Key": {"a": 1}}),
        ("max_in_flight", 0),
        ("max_in_flight", 10**400),
        ("max_in_flight", True),
        ("rate_limit", 1.5),
        ("rate_limit", float("nan")),
        ("ordered", "maybe"),
        ("contact_email", "ops"),
        ("language", "x" * 1000),
        ("secret", "mine"),
        ("\ud800\0", 1),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_a_bad_value_is_refused_by_field_and_changes_nothing(api, field, value):
    _, path = create(api)
    before = list(Subscription.objects.values())
    body = {"url": f"{URL}/v2", "description": "New", field: value}
    for response in (api.post("subscriptions/", body), api.patch(path, body)):
        assert (response.status_code, list(response.json())) == (400, [field])
    assert list(Subscription.objects.values()) == before


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"{", 400, "not valid JSON"),
        (b'{"url": "\xe3"}', 400, "'utf-8' codec"),
        (b'{"rate_limit": ' + b"9" * 5000 + b"}", 400, "not valid JSON"),
        (b"null", 400, "JSON object"),
        (b"[" * 60_000, 400, "nested too deeply"),
        (b'{"url": "a", "url": "b"}', 400, "only once"),
        (b" " * (64 * 1024 + 1), 413, "64 KiB"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_bad_body_is_refused_with_its_cause(api, body, status, cause):
    response = api.post("subscriptions/", body)
    assert response.status_code == status
    assert cause in response.text


def test_a_body_that_would_go_unread_is_refused(api):
    _, path = create(api)
    form = {"content_type": "application/x-www-form-urlencoded"}
    assert api.post(f"{path}rotate-secret/", b"revoke=true", **form).status_code == 415
    chunked = {"headers": {"Transfer-Encoding": "chunked"}}
    assert api.post(f"{path}rotate-secret/", **chunked).status_code == 411
    assert list(api.post(f"{path}clear-queue/", {"until": "2020-01-01"}).json()) == ["until"]
    assert Secret.objects.count() == 1


def test_what_people_type_and_save_gives_the_clean_result(api):
    body = {
        "url": " HTTPS://Shop.example/hook\n",
        "profile": " Standard",
        "mode": "both",
        "events": ["Test.Ping "],
        "description": "Pão 🧀",
    }
    made = api.post(
        "subscriptions/", json.dumps(body, ensure_ascii=False).encode("utf-8-sig")
    ).json()
    assert [made[name] for name in body] == [URL, "standard", "BOTH", ["test.ping"], "Pão 🧀"]


BAD = {
    "url": "http://shop.example",
    "events": ["typo"],
    "max_in_flight": "x",
    "rate_limit": 0,
    "ur": 1,
}


@pytest.mark.parametrize("more", [{}, {"tenant": "florist"}])
def test_all_bad_fields_of_a_new_subscription_are_reported_at_once(api, more):
    assert api.post("subscriptions/", {**BAD, **more}).json().keys() == {*BAD, *more}


@pytest.mark.parametrize("bad", [BAD, {"ur": 1}])
def test_all_bad_fields_of_a_change_are_reported_at_once_and_nothing_is_saved(api, bad):
    made, path = create(api)
    assert api.patch(path, {**bad, "description": "Till"}).json().keys() == bad.keys()
    assert api.get(path).json()["description"] == made["description"]


def only_meupedido(tenant):
    return ["meupedido"] if tenant.key == "bakery" else ["standard"]


def test_a_tenant_is_offered_only_its_own_profiles(api, root, configure):
    configure(PROFILES_FOR_TENANT=f"{__name__}.only_meupedido")
    [offered] = api.get("profiles/").json()
    assert (offered["name"], offered["guide"]) == ("meupedido", "http://testserver/docs/meupedido/")
    assert {tuple(each["profiles"]) for each in api.get("event-types/").json()} == {("meupedido",)}
    assert create(api)[0]["profile"] == "meupedido"
    assert list(api.post("subscriptions/", {"url": URL, "profile": "standard"}).json()) == [
        "profile"
    ]
    assert api.get("profiles/", tenant="florist").status_code == 400
    assert [each["name"] for each in root.get("profiles/", tenant="florist").json()] == ["standard"]
    assert len(root.get("profiles/").json()) == 3
