"""A real worker, while its profiles, proxy or database misbehave."""

import socket
import time
from base64 import b64encode
from datetime import timedelta

import pytest
from django.db import connection, transaction
from django.db.models import F

from django_webhooks.models import Attempt, Delivery, PeriodicJob, Status, Worker
from django_webhooks.profiles import Standard
from tests.support.receiver import Response, hang
from tests.support.threads import together
from tests.support.waiting import eventually
from tests.worker import host

pytestmark = pytest.mark.django_db(transaction=True)
on_postgresql = pytest.mark.skipif(connection.vendor != "postgresql", reason="For PostgreSQL")


def all_delivered():
    return not Delivery.objects.exclude(status=Status.DELIVERED).exists()


@pytest.mark.parametrize("fault", ["CannotSign", "CannotJudge", "EndsTheLoop", "proxy"])
def test_the_operator_is_told_and_sentry_gets_no_secret_or_payload(
    ping, subscribe, receiver, configure, settings, start_cluster, tmp_path, fault
):
    private = b64encode(b"not in any source file").decode().rstrip("=")
    made = subscribe(f"/{private}", headers={"X-Key": private})
    receiver.respond = lambda request: Response(500, body=request.body)
    configure(PROFILES={"standard": getattr(host, fault, Standard)()})
    apps = [*settings.INSTALLED_APPS, "tests.worker.host.Sentry"]
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        if fault == "proxy":
            configure(PROXY=f"http://user:{private}@127.0.0.1:{closed.getsockname()[1]}")
        worker = start_cluster(command=["webhooks", "worker"], overrides={"INSTALLED_APPS": apps})
        (tmp_path / "flag").touch()
        ping.emit({"card": private, "flag": str(tmp_path / "flag")})
        eventually(lambda: '"level":"error"' in worker.log)
        if fault != "EndsTheLoop":
            eventually(Worker.objects.exclude(trouble="").exists)
        worker.stop()
    assert private not in worker.log
    assert made.secret.removeprefix("whsec_")[:20] not in worker.log


def test_a_process_whose_loop_dies_is_replaced(ping, subscribe, configure, start_cluster, tmp_path):
    subscribe()
    configure(PROFILES={"standard": host.EndsTheLoop()})
    cluster = start_cluster()
    (tmp_path / "flag").touch()
    ping.emit({"flag": str(tmp_path / "flag")})
    eventually(all_delivered, timeout=60)
    assert "SystemExit" in cluster.log


@on_postgresql
def test_it_delivers_maintains_and_stops_with_djangos_pool(ping, subscribe, start_cluster):
    subscribe()
    ping.emit({})
    pooled = {**connection.settings_dict, "CONN_MAX_AGE": 0, "OPTIONS": {"pool": True}}
    cluster = start_cluster(overrides={"DATABASES": {"default": pooled}})
    eventually(all_delivered)
    eventually(PeriodicJob.objects.filter(pk="expire events").exists)
    assert "W024" in cluster.log
    cluster.stop()
    assert not Worker.objects.exists()


@on_postgresql
def test_an_answer_is_kept_while_the_table_is_locked(ping, subscribe, receiver, start_cluster):
    subscribe()
    receiver.respond = lambda _: Response(delay=1)
    start_cluster(command=["webhooks", "worker"])
    ping.emit({})
    receiver.wait_for(1)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("LOCK TABLE django_webhooks_delivery")
        time.sleep(2)
    eventually(all_delivered)
    assert (len(receiver.requests), Attempt.objects.count()) == (1, 1)


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite has a single writer")
def test_an_event_that_commits_after_later_ones_were_sent_is_not_passed_over(
    ping, subscribe, receiver, start_cluster
):
    subscribe()
    start_cluster(command=["webhooks", "worker"])
    with transaction.atomic():
        early = ping.emit({})
        time.sleep(1.5)
        together(lambda: ping.emit({}))
        receiver.wait_for(1)
    assert receiver.wait_for(2)[1].headers["webhook-id"] == str(early.id)


@on_postgresql
def test_a_worker_listens_again_after_losing_its_connection(ping, subscribe, start_cluster):
    def dispatchers():
        with connection.cursor() as cursor:
            cursor.execute(
                "SELECT pid FROM pg_stat_activity WHERE datname = current_database() "
                "AND pid <> pg_backend_pid() AND query LIKE '%FROM django_webhooks_%'"
            )
            return cursor.fetchall()

    subscribe()
    start_cluster(command=["webhooks", "worker"])
    with connection.cursor() as cursor:
        for (pid,) in eventually(dispatchers):
            cursor.execute("SELECT pg_terminate_backend(%s, 60000)", [pid])
    ping.emit({})
    eventually(all_delivered)


def test_a_worker_pushes_nothing_while_sending_is_off(
    ping, subscribe, receiver, configure, start_cluster
):
    subscribe()
    ping.emit({})
    configure(SEND=False)
    start_cluster(command=["webhooks", "worker"])
    eventually(Worker.objects.filter(seen_at__gt=F("started_at")).exists)
    assert receiver.connections == 0


def test_a_retry_goes_out_while_another_request_to_its_endpoint_hangs(
    ping, subscribe, receiver, configure, start_cluster
):
    waits = {"timeout": timedelta(minutes=5), "retry_delays": [timedelta(seconds=3)]}
    configure(PROFILES={"standard": Standard(**waits)})
    subscribe()
    receiver.respond = lambda request: hang() if request.json()["data"] else Response(500)
    ping.emit_many([{"hang": True}, {}])
    start_cluster(command=["webhooks", "worker"])
    eventually(Delivery.objects.filter(status=Status.FAILED, attempt_count=2).exists)
