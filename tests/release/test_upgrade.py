"""What each release stored still opens, delivers and verifies after `migrate`."""

import ssl
from base64 import b64encode
from collections import Counter
from hashlib import sha256
from pathlib import Path

import pytest
from django.contrib.auth.models import User
from django.core.management import call_command
from django.test import Client
from django.utils.module_loading import import_string
from django_q.models import OrmQ, Schedule

import django_webhooks
from django_webhooks import encryption
from django_webhooks.models import BulkResend, Delivery, Subscription
from tests.release.conftest import FORMATS, only_format, soon_after_writing
from tests.support.receiver import Receiver, Response
from tests.support.verifiers import verify_meupedido, verify_standard, verify_typedit
from tests.support.waiting import eventually

STANDARD, TYPEDIT, MEUPEDIDO = 1, 2, 3
# The port is part of the stored URLs.
PORT = 28443
# Every format has the same rows in these. What a later one added is in other tenants.
BASIC_TENANTS = ["store", "newsroom"]


@pytest.mark.parametrize(("number", "digest"), [(1, "d017d8129b104624"), (2, "b22ca94fd16ed771")])
def test_the_released_migrations_are_unchanged(number, digest):
    newest = FORMATS[number]["migrations"]["django_webhooks"]
    files = sorted((Path(django_webhooks.__file__).parent / "migrations").glob("0*.py"))
    released = b"".join(file.read_bytes() for file in files if file.stem <= newest)
    assert sha256(released).hexdigest()[:16] == digest


def test_a_released_ciphertext_opens_and_names_its_key(stored, settings):
    settings.SECRET_KEY = stored["known"]["secret_key"]
    [ciphertext] = [
        row["encrypted_value"]
        for row in stored["tables"]["django_webhooks_secret"]
        if row["profile"] == "typedit"
    ]
    assert encryption.decrypt(ciphertext) == stored["known"]["secrets"]["typedit"]
    assert ciphertext.startswith(f"{encryption.key_ids()[0]}:")


def test_all_that_was_stored_opens(upgraded):
    _check_subscriptions(upgraded["secrets"])
    _check_traffic(upgraded["events"])
    _check_roles()
    _check_history()
    _check_polling(upgraded)
    if "options" in upgraded:
        _check_options(upgraded["options"]["subscriptions"])
        _check_repeated_request(upgraded)


def test_a_cluster_sends_what_was_queued_with_the_stored_secrets(
    upgraded, start_cluster, configure, ca, ca_path
):
    configure(CA_BUNDLE=ca_path)
    [schedule] = Schedule.objects.all()
    tasks = list(OrmQ.objects.values_list("pk", flat=True))
    assert callable(import_string(schedule.func))
    assert len(tasks) == BulkResend.objects.filter(finished_at=None).count() > 0
    with Receiver(ca, port=PORT) as receiver:
        if "options" in upgraded:
            _ask_for_credentials(receiver, upgraded["options"]["authority"])
        cluster = start_cluster()
        eventually(lambda: not BulkResend.objects.filter(finished_at=None).exists(), 60)
        eventually(lambda: not Delivery.objects.filter(status="pending").exists(), 60)
        eventually(lambda: not OrmQ.objects.filter(pk__in=tasks).exists(), 60)
        cluster.stop()
    assert list(Schedule.objects.all()) == [schedule]
    assert "Traceback" not in cluster.log

    def sent_to(path):
        return [request for request in receiver.requests if request.path == path]

    _check_sent(sent_to, upgraded["events"], upgraded["secrets"])
    if "options" in upgraded:
        _check_sent_with_options(sent_to, upgraded["options"]["subscriptions"])


def _ask_for_credentials(receiver, authority):
    """Makes /guarded refuse whoever has no client certificate, and /token give out tokens."""

    def check_certificate(sock, stopping):
        sock.sendall(bytes(Response(200 if sock.getpeercert() else 403)))
        return True

    answers = {"/token": Response(body=b'{"access_token": "T"}'), "/guarded": check_certificate}
    receiver.respond = lambda request: answers.get(request.path, Response())
    receiver.context.verify_mode = ssl.CERT_OPTIONAL
    receiver.context.load_verify_locations(cadata=authority)


def _check_sent_with_options(sent_to, made):
    expected = {
        "resending": {"total": 1, "cents": 100},
        "filtered": {"total": 150},
        "guarded": {"total": 150, "cents": 15000},
    }
    for name, data in expected.items():
        [request] = sent_to(f"/{name}")
        assert request.json()["data"] == data
        assert verify_standard(made[name]["secret"], request.headers, request.body)
    assert sent_to("/cleared") == []
    assert sent_to("/guarded")[0].headers["Authorization"] == "Bearer T"
    assert Delivery.objects.get(subscription=made["guarded"]["id"]).status == "delivered"


def _check_sent(sent_to, events, secrets):
    [retried] = sent_to("/standard/T0KEN?key=QUERYKEY")
    assert (retried.json()["id"], retried.json()["data"]) == (events["retrying"], {"n": 3})
    assert retried.headers["Authorization"] == f"Basic {b64encode(b'user:p@ss').decode()}"
    assert retried.headers["X-Api-Key"] == "header value"
    assert all(verify_standard(s, retried.headers, retried.body) for s in secrets["standard"])

    [article] = sent_to("/typedit")
    assert article.json()["data"] == {"title": "Pão 🧀\0"}
    assert verify_typedit(secrets["typedit"], article.headers, article.body)

    orders = sent_to("/meupedido")
    ids = {order.json()["eventId"] for order in orders} - {events["acknowledged"]}
    assert ids == {events["queued order"], events["resending"]}
    assert all(verify_meupedido(secrets["meupedido"], o.headers, o.body) for o in orders)


def _as(username):
    client = Client()
    client.force_login(User.objects.get(username=username))
    return client


def _listed(username, route):
    return _as(username).get(f"/webhooks/{route}/").json()["results"]


def _check_subscriptions(secrets):
    standard, typedit, meupedido = Subscription.objects.order_by("pk")[:3]
    assert standard.url == f"https://user:p%40ss@127.0.0.1:{PORT}/standard/T0KEN?key=QUERYKEY"
    assert standard.headers == {"X-Api-Key": "header value"}
    assert (standard.events, standard.contact_email) == (["test.*"], "manager@example.com")
    assert (typedit.tenant.key, typedit.description) == ("newsroom", "Site")
    assert (meupedido.mode, meupedido.endpoint.failure_count) == ("BOTH", 8)
    revealed = _as("owner").generic("POST", f"/webhooks/subscriptions/{TYPEDIT}/reveal-secret/")
    assert revealed.json()["secret"] == secrets["typedit"]


def _check_traffic(events):
    deliveries = Delivery.objects.filter(tenant__key__in=BASIC_TENANTS)
    names = {id_: name for name, id_ in events.items()}
    assert {event["id"] for event in _listed("owner", "events")} == names.keys()
    assert {
        names[str(delivery.event_id)]: (delivery.state, delivery.attempts.count())
        for delivery in deliveries
    } == {
        "delivered": ("delivered", 1),
        "failed": ("indelivered", 6),
        "acknowledged": ("WEBHOOK_FAILED", 4),
        "resending": ("WEBHOOK_FAILED", 4),
        "retrying": ("pending", 1),
        "queued order": ("pending", 0),
        "queued article": ("pending", 0),
    }
    assert Delivery.objects.get(event=events["acknowledged"]).acknowledged_at
    attempts = _listed("owner", "attempts")
    assert Counter(attempt["status_code"] for attempt in attempts) == {200: 1, 503: 15}
    owner = _as("owner")
    for delivery in deliveries:
        page = owner.get(f"/admin/django_webhooks/delivery/{delivery.uuid}/change/")
        assert str(delivery.event_id) in page.text


def _check_roles():
    def status(username, method, path):
        return _as(username).generic(method, f"/webhooks/subscriptions/{path}/").status_code

    def visible(username):
        return {subscription["id"] for subscription in _listed(username, "subscriptions")}

    assert visible("viewer") == visible("manager") == {STANDARD, MEUPEDIDO}
    assert visible("owner") == {STANDARD, TYPEDIT, MEUPEDIDO}
    assert status("viewer", "POST", f"{STANDARD}/pause") == 403
    assert status("manager", "POST", f"{STANDARD}/pause") == 200
    assert status("manager", "POST", f"{STANDARD}/resume") == 200
    assert status("manager", "POST", f"{STANDARD}/reveal-secret") == 403
    # The operator had taken this permission from the managers' group.
    assert status("manager", "DELETE", STANDARD) == 403


def _check_history():
    page = _as("owner").get(f"/admin/django_webhooks/subscription/{STANDARD}/history/")
    for text in ("manager", "Created the subscription.", "Rotated the secret."):
        assert text in page.text


def _check_polling(known):
    def polled(token):
        headers = {"Authorization": f"Bearer {token}"}
        events = Client().get("/open-delivery/v1/events:polling", headers=headers).json()
        return [event["eventId"] for event in events]

    unacknowledged = [known["events"]["resending"], known["events"]["queued order"]]
    with soon_after_writing(known):
        assert polled(known["token"]) == unacknowledged
    form = {"grant_type": "client_credentials", **known["client"]}
    new = Client().post("/open-delivery/oauth/token", form).json()["access_token"]
    assert polled(new) == unacknowledged


def _check_options(made):
    boss = _as("boss")
    filtered = boss.get(f"/webhooks/subscriptions/{made['filtered']['id']}/").json()
    assert (filtered["filter"], filtered["version"]) == ({"total__gte": 100}, "1")
    assert (filtered["external_id"], filtered["metadata"]) == ("erp-7", {"till": 3})
    missing = boss.get(f"/webhooks/subscriptions/{made['cleared']['id']}/missing/").json()
    assert (missing["total"], missing["dismissed"]) == (0, 1)
    [resend] = _listed("boss", "resends")
    assert (resend["total"], resend["queued"], resend["finished_at"]) == (1, 0, None)


def _check_repeated_request(known):
    secret = known["tokens"]["keys"]["site's key"]
    headers = {"Authorization": f"Bearer {secret}", "Idempotency-Key": "once"}
    with soon_after_writing(known):
        response = Client().post(
            "/webhooks/api-keys/", {"name": "repeated"}, "application/json", headers=headers
        )
    assert response.json()["id"] == known["tokens"]["repeated"]


@only_format(2)
def test_a_filter_that_would_be_refused_today_stays_as_it_was_stored(released):
    stored = {"article_id": "art_1, art_2", "note": ""}
    released.get_model("django_webhooks", "Subscription").objects.update(filter=stored)
    call_command("migrate", verbosity=0)
    assert Subscription.objects.first().filter == stored
