"""With the real PgBouncer and the real Redis, each started for the test."""

import os
import shutil
import tempfile
from datetime import timedelta
from pathlib import Path

import pytest
from django.db import connection
from django_q.models import OrmQ, Schedule

from django_webhooks.models import Attempt, Delivery, Notice, Status, Worker
from django_webhooks.profiles import Standard
from tests.support.mail import MailServer
from tests.support.receiver import Response
from tests.support.waiting import eventually

PGBOUNCER_INI = """
[databases]
* = host={HOST} port={PORT}
[pgbouncer]
listen_addr = 127.0.0.1
listen_port = {port}
unix_socket_dir =
auth_type = trust
auth_file = {users}
pool_mode = transaction
default_pool_size = 2
; Hands each transaction another connection, so that relying on a session cannot pass by luck.
server_round_robin = 1
"""


def find(program):
    path = shutil.which(program) or shutil.which(program, path="/usr/sbin")
    if path is None:
        (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)(f"{program} is missing")
    return path


@pytest.fixture
def pooled(transactional_db, start_server):
    """DATABASES that reach the test database through PgBouncer."""
    if connection.vendor != "postgresql":
        pytest.skip("PgBouncer is for PostgreSQL")
    program, direct = find("pgbouncer"), connection.settings_dict
    connection.ensure_connection()
    info = connection.connection.info
    # It refuses to run as root, and as another user could not enter pytest's folders.
    user = ["--user", "nobody"] if os.geteuid() == 0 else []
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755 if user else 0o700)
        ini, users = Path(folder, "pgbouncer.ini"), Path(folder, "users.txt")
        users.write_text(f'"{info.user}" "{direct["PASSWORD"]}"\n')

        def command(port):
            text = PGBOUNCER_INI.format(HOST=info.host, PORT=info.port, port=port, users=users)
            ini.write_text(text)
            return [program, *user, ini]

        port = start_server(command)
        yield {"default": {**direct, "HOST": "127.0.0.1", "PORT": port, "USER": info.user}}


@pytest.fixture
def retrying(configure, settings):
    profile = Standard(retry_delays=[timedelta(0)] * 3, warn_after=timedelta(0))
    configure(PROFILES={**settings.WEBHOOKS["PROFILES"], "standard": profile})


def test_a_cluster_behind_pgbouncer_delivers_each_event_once(
    pooled, retrying, start_cluster, host, subscribe, ping, receiver
):
    for number in range(4):
        subscribe(f"/{number}", tenant="acme")
    answers = iter([Response(500)])
    receiver.respond = lambda request: next(answers, Response())
    cluster = start_cluster(workers=2, overrides={"DATABASES": pooled})
    manage = host(DATABASES=pooled)

    manage.play("emit_one_and_roll_one_back")
    ping.emit_many([{"committed": True}] * 49, tenant="acme")
    eventually(lambda: Delivery.objects.filter(status=Status.DELIVERED).count() == 200)
    assert "Healthy." in manage("webhooks", "status", "--min-workers", "2")
    cluster.stop()

    assert len(receiver.requests) == Attempt.objects.count() == 201
    assert all(request.json()["data"]["committed"] for request in receiver.requests)
    assert Schedule.objects.count() == 1
    assert not Worker.objects.exists()
    assert "Traceback" not in cluster.log


def test_every_entrance_works_behind_pgbouncer(pooled, host, receiver):
    host(DATABASES=pooled).play("whole_life", receiver.url())

    assert len(receiver.requests) == 2


def test_a_cluster_on_the_redis_broker_delivers_and_warns(
    retrying, start_server, start_cluster, subscribe, ping, receiver
):
    program = find("redis-server")
    port = start_server(lambda port: [program, "--bind", "127.0.0.1", "--port", str(port)])
    subscribe(contact_email="merchant@example.com")
    answers = iter([Response(500)] * 3)
    receiver.respond = lambda request: next(answers, Response())

    with MailServer() as smtp:
        broker = {"orm": None, "redis": {"host": "127.0.0.1", "port": port}}
        cluster = start_cluster(q=broker, overrides=smtp.settings)
        ping.emit({})
        eventually(lambda: len(smtp.messages) == 2 and not Notice.objects.exists())
        cluster.kill()

    assert Delivery.objects.get().status == Status.DELIVERED
    assert not OrmQ.objects.exists()
