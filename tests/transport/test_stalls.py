"""The loop runs only inside the sender's methods, so it stands still while a test sleeps."""

import time
from threading import Event

import pytest

from django_webhooks.transport import Reason, Target
from django_webhooks.transport.auth import AuthClass, OAuth2
from django_webhooks.transport.stalls import STALL, STALLED
from tests.support.receiver import Response, hang
from tests.transport.conftest import PATIENT, finish, post


def stand_still():
    time.sleep(STALL + 0.1)


def run_until(sender, condition):
    while not condition():
        assert sender.wait(0.01) == []


def test_a_request_that_was_connecting_is_not_sent(sender, receiver):
    sender.start(Target(receiver.url()), {}, b"{}", PATIENT, "late")
    stand_still()
    assert finish(sender) == {"late": STALLED}
    assert not receiver.requests
    assert post(sender, receiver.url()).reason is Reason.OK


def test_a_timeout_is_not_blamed_on_the_endpoint(sender, receiver):
    receiver.respond = lambda _: hang()
    sender.start(Target(receiver.url()), {}, b"{}", STALL, "late")
    run_until(sender, lambda: receiver.requests)
    stand_still()
    assert finish(sender) == {"late": STALLED}


def test_an_answer_still_counts(sender, receiver):
    receiver.respond = lambda _: Response(delay=0.5)
    sender.start(Target(receiver.url()), {}, b"{}", PATIENT, "late")
    run_until(sender, lambda: receiver.requests)
    stand_still()
    assert finish(sender)["late"].reason is Reason.OK


@pytest.mark.parametrize("kind", ["oauth2", "class"])
def test_a_request_that_was_authenticating_is_not_sent(sender, receiver, kind):
    waiting = Event()
    go_on = Event()

    def wait_and_give(value):
        waiting.set()
        go_on.wait(PATIENT)
        return value

    receiver.respond = lambda _: wait_and_give(Response(body=b'{"access_token": "a"}'))
    client = {"token_url": receiver.url("/token"), "client_id": "a", "client_secret": "b"}
    auth = OAuth2(client) if kind == "oauth2" else AuthClass(wait_and_give)
    sender.start(Target(receiver.url("/hook"), auth=auth), {}, b"{}", PATIENT, "late")
    run_until(sender, waiting.is_set)
    stand_still()
    go_on.set()
    assert finish(sender) == {"late": STALLED}
    assert "/hook" not in [request.path for request in receiver.requests]
