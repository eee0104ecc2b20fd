"""What 0.1.0 stored still opens, delivers and verifies after `migrate`."""

from base64 import b64encode
from collections import Counter
from datetime import datetime, timedelta
from hashlib import sha256
from pathlib import Path

import time_machine
from django.contrib.auth.models import User
from django.test import Client
from django.utils.module_loading import import_string
from django_q.models import OrmQ, Schedule

import django_webhooks
from django_webhooks import encryption
from django_webhooks.models import BulkResend, Delivery, Subscription
from tests.release.conftest import KNOWN, STORED
from tests.support.receiver import Receiver
from tests.support.verifiers import verify_meupedido, verify_standard, verify_typedit
from tests.support.waiting import eventually

EVENTS, SECRETS = KNOWN["events"], KNOWN["secrets"]
STANDARD, TYPEDIT, MEUPEDIDO = 1, 2, 3
# The port is part of the stored URLs.
PORT = 28443


def test_the_released_migration_is_unchanged():
    migration = Path(django_webhooks.__file__).parent / "migrations" / "0001_initial.py"
    assert sha256(migration.read_bytes()).hexdigest()[:16] == "d017d8129b104624"


def test_a_released_ciphertext_opens_and_names_its_key(settings):
    settings.SECRET_KEY = KNOWN["secret_key"]
    [stored] = [
        row["encrypted_value"]
        for row in STORED["tables"]["django_webhooks_secret"]
        if row["profile"] == "typedit"
    ]
    assert encryption.decrypt(stored) == SECRETS["typedit"]
    assert stored.startswith(f"{encryption.key_ids()[0]}:")


def test_all_that_was_stored_opens(upgraded):
    _check_subscriptions()
    _check_traffic()
    _check_roles()
    _check_history()
    _check_polling()


def test_a_cluster_sends_what_was_queued_with_the_stored_secrets(
    upgraded, start_cluster, configure, ca, ca_path
):
    configure(CA_BUNDLE=ca_path)
    [schedule], [task] = Schedule.objects.all(), OrmQ.objects.all()
    assert callable(import_string(schedule.func))
    with Receiver(ca, port=PORT) as receiver:
        cluster = start_cluster()
        eventually(lambda: BulkResend.objects.get().finished_at, 60)
        eventually(lambda: not Delivery.objects.filter(status="pending").exists(), 60)
        eventually(lambda: not OrmQ.objects.filter(pk=task.pk).exists(), 60)
        cluster.stop()
    assert list(Schedule.objects.all()) == [schedule]
    assert "Traceback" not in cluster.log

    def sent_to(path):
        return [request for request in receiver.requests if request.path == path]

    [retried] = sent_to("/standard/T0KEN?key=QUERYKEY")
    assert (retried.json()["id"], retried.json()["data"]) == (EVENTS["retrying"], {"n": 3})
    assert retried.headers["Authorization"] == f"Basic {b64encode(b'user:p@ss').decode()}"
    assert retried.headers["X-Api-Key"] == "header value"
    assert all(verify_standard(s, retried.headers, retried.body) for s in SECRETS["standard"])

    [article] = sent_to("/typedit")
    assert article.json()["data"] == {"title": "Pão 🧀\0"}
    assert verify_typedit(SECRETS["typedit"], article.headers, article.body)

    orders = sent_to("/meupedido")
    ids = {order.json()["eventId"] for order in orders} - {EVENTS["acknowledged"]}
    assert ids == {EVENTS["queued order"], EVENTS["resending"]}
    assert all(verify_meupedido(SECRETS["meupedido"], o.headers, o.body) for o in orders)


def _as(username):
    client = Client()
    client.force_login(User.objects.get(username=username))
    return client


def _listed(username, route):
    return _as(username).get(f"/webhooks/{route}/").json()["results"]


def _check_subscriptions():
    standard, typedit, meupedido = Subscription.objects.order_by("pk")
    assert standard.url == f"https://user:p%40ss@127.0.0.1:{PORT}/standard/T0KEN?key=QUERYKEY"
    assert standard.headers == {"X-Api-Key": "header value"}
    assert (standard.events, standard.contact_email) == (["test.*"], "manager@example.com")
    assert (typedit.tenant.key, typedit.description) == ("newsroom", "Site")
    assert (meupedido.mode, meupedido.endpoint.failure_count) == ("BOTH", 8)
    revealed = _as("owner").generic("POST", f"/webhooks/subscriptions/{TYPEDIT}/reveal-secret/")
    assert revealed.json()["secret"] == SECRETS["typedit"]


def _check_traffic():
    names = {id_: name for name, id_ in EVENTS.items()}
    assert {event["id"] for event in _listed("owner", "events")} == names.keys()
    assert {
        names[str(delivery.event_id)]: (delivery.state, delivery.attempts.count())
        for delivery in Delivery.objects.all()
    } == {
        "delivered": ("delivered", 1),
        "failed": ("indelivered", 6),
        "acknowledged": ("WEBHOOK_FAILED", 4),
        "resending": ("WEBHOOK_FAILED", 4),
        "retrying": ("pending", 1),
        "queued order": ("pending", 0),
        "queued article": ("pending", 0),
    }
    assert Delivery.objects.get(event=EVENTS["acknowledged"]).acknowledged_at
    attempts = _listed("owner", "attempts")
    assert Counter(attempt["status_code"] for attempt in attempts) == {200: 1, 503: 15}
    owner = _as("owner")
    for delivery in Delivery.objects.all():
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


def _check_polling():
    def polled(token):
        headers = {"Authorization": f"Bearer {token}"}
        events = Client().get("/open-delivery/v1/events:polling", headers=headers).json()
        return [event["eventId"] for event in events]

    unacknowledged = [EVENTS["resending"], EVENTS["queued order"]]
    with time_machine.travel(datetime.fromisoformat(KNOWN["written_at"]) + timedelta(minutes=5)):
        assert polled(KNOWN["token"]) == unacknowledged
    form = {"grant_type": "client_credentials", **KNOWN["client"]}
    new = Client().post("/open-delivery/oauth/token", form).json()["access_token"]
    assert polled(new) == unacknowledged
