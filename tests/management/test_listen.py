"""The command runs as a real process, under settings that allow no loopback and trust no CA."""

import re
import signal
import socket
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import pytest
from django.core.management import CommandError, call_command

import django_webhooks
from django_webhooks.conf import conf
from django_webhooks.management import temporary
from django_webhooks.models import Attempt, Endpoint, Secret, Subscription, Worker, clock
from django_webhooks.subscriptions import delete, reveal_secret, rotate_secret
from django_webhooks.worker import deliver_due
from tests.support.cluster import ROOT, Cluster
from tests.support.waiting import eventually

URL = "https://127.0.0.1:1/"


class Listening:
    def __init__(self, directory, arguments):
        self.log = directory / "listen.log"
        command = [sys.executable, "-m", "django", "webhooks", "listen", *arguments]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                command, cwd=ROOT, env=Cluster(directory).env, stdout=log, stderr=log
            )

    def shows(self, pattern):
        eventually(
            lambda: re.search(pattern, self.log.read_text()) or self.process.poll() is not None, 90
        )
        found = re.search(pattern, self.log.read_text())
        assert found, self.log.read_text()
        return found

    def stop(self, number=signal.SIGINT):
        self.process.send_signal(number)
        return self.process.wait(30)


@pytest.fixture
def listen(transactional_db, settings, tmp_path_factory):
    patient = {"retry_delays": [timedelta(0)] * 3, "timeout": timedelta(seconds=60)}
    profiles = {name: replace(profile, **patient) for name, profile in conf.profiles.items()}
    settings.WEBHOOKS = {"PROFILES": profiles}
    started = []

    def listen(*arguments):
        started.append(Listening(tmp_path_factory.mktemp("listen"), arguments))
        started[-1].url = started[-1].shows(r"Listening at (\S+)")[1]
        return started[-1]

    yield listen
    for listening in started:
        listening.process.kill()
        listening.process.wait()


@pytest.fixture
def subscribed(db, ca_path):
    def subscribed(profile="standard"):
        return temporary.subscription_to(URL, ca_path, tenant=None, profile=profile, events=["*"])

    return subscribed


def answers():
    return list(Attempt.objects.order_by("number").values_list("status_code", flat=True))


def test_it_delivers_to_itself_and_workers_keep_off(listen, ping, capsys):
    listening = listen("--profile=typedit", "--tenant=store 1", "--fail=2", "--status=503")
    listening.shows(r"webhooks send \S+ --tenant 'store 1'")
    call_command("webhooks", "send", "test.ping", "--tenant", "store 1")
    assert deliver_due() == 0
    assert capsys.readouterr().err == ""
    listening.shows(r"(?s)503, verified.*503, verified.*200, verified.*test\.ping")
    assert eventually(lambda: len(answers()) == 3 and answers()) == [503, 503, 200]
    assert listening.stop() == 0
    assert not Subscription.objects.live().exists()


def test_a_terminal_that_lacks_a_character_fails_no_delivery(listen, ping, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    listening = listen()
    ping.emit({"name": "Pão"})
    listening.shows(r"P\\xe3o")
    assert eventually(answers) == [200]


def test_sigterm_ends_a_stall_and_deletes_the_subscription(listen, ping):
    listening = listen("--stall", "3600")
    ping.emit({})
    listening.shows("verified")
    assert answers() == []
    assert listening.stop(signal.SIGTERM) == 0
    assert not Subscription.objects.live().exists()


def test_a_tenants_secret_is_used_but_neither_shown_nor_changed(listen, ping):
    real = django_webhooks.subscribe(
        profile="typedit", url=URL, allowed_networks=temporary.LOOPBACK
    )
    listening = listen("--profile", "typedit")
    ping.emit({})
    listening.shows("200, verified")
    listening.stop()
    assert real.secret not in listening.log.read_text()
    assert reveal_secret(real.subscription) == real.secret


def test_it_follows_a_rotation_and_ends_when_its_subscription_is_deleted(listen, ping):
    listening = listen()
    subscription = Subscription.objects.get()
    rotate_secret(subscription, revoke=True)
    ping.emit({})
    listening.shows("200, verified")
    delete(subscription)
    listening.shows("was deleted")
    assert listening.process.wait(30) == 1


def test_the_next_listener_removes_what_a_killed_one_left(listen):
    listen().stop(signal.SIGKILL)
    Worker.objects.update(seen_at=clock.LONG_AGO)
    url = listen().url
    assert Subscription.objects.live().get().editable_url == url


def test_with_a_secret_it_only_listens(listen, ping, configure, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    configure(ALLOWED_NETWORKS=["127.0.0.1/32"])
    known, _ = (django_webhooks.subscribe(url=f"https://127.0.0.1:{port}/") for _ in range(2))
    listening = listen(f"--secret={known.secret}", f"--port={port}", f"--certificates={tmp_path}")
    configure(CA_BUNDLE=listening.shows(r"""CA_BUNDLE"\] = '(.+)'""")[1])
    ping.emit({})
    deliver_due()
    listening.shows("200, verified")
    listening.shows("401, NOT verified: The signature does not match")
    assert listening.stop() == 0
    assert Subscription.objects.live().count() == 2


def test_only_abandoned_subscriptions_are_removed(subscribed, subscribe):
    real = subscribe().subscription
    with subscribed() as (running, _), subscribed() as (killed, _):
        now = clock.database_now()
        Worker.objects.create(id="worker", host="host", pid=1, started_at=now, seen_at=now)
        Endpoint.objects.filter(pk=killed.pk).update(worker="worker")
        temporary.remove_abandoned()
        assert set(Subscription.objects.live()) == {real, running}


def test_the_first_real_subscription_is_still_shown_the_tenants_secret(subscribed, subscribe):
    with subscribed("typedit"):
        with subscribed("typedit"):
            pass
        assert Secret.objects.count() == 1
    assert subscribe(profile="typedit").secret


def test_a_tenants_secret_outlives_the_listener_when_its_subscriptions_are_gone(
    subscribed, subscribe
):
    secret = subscribe(profile="typedit").secret
    Subscription.objects.all().delete()
    with subscribed("typedit"):
        pass
    assert Secret.objects.get().value == secret


@pytest.mark.django_db
@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--profile=other"], "standard, typedit"),
        (["--events", "nothing.*"], "no event type like"),
        (["--tenant="], "tenant's key"),
        (["--status=200"], "300 to 599"),
        (["--fail=-1"], "negative"),
        (["--stall=nan"], "give seconds"),
        (["--port=70000"], "port"),
        (["--secret= "], "--secret is empty"),
        (["--secret=x", "--tenant=a"], "takes no --tenant"),
    ],
)
def test_a_bad_argument_is_named_and_leaves_nothing(arguments, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("webhooks", "listen", *arguments)
    assert not Subscription.objects.exists()


def test_a_busy_port_is_named(receiver):
    with pytest.raises(CommandError, match="in use"):
        call_command("webhooks", "listen", f"--port={receiver.port}")
