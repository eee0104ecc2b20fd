"""What a server says about one request is not taken as its answer to the next."""

import threading

import pytest

from django_webhooks.transport import Outcome, Reason, Target
from tests.support.receiver import Response, raw
from tests.support.stock_server import answer, stock_server
from tests.transport.conftest import PATIENT, finish, post


@pytest.mark.parametrize("status", [200, 401])
@pytest.mark.parametrize(
    "body",
    [b'{"a":1}', b'{"a": 1}', b'{\n"a": 1\n}\n', b"x" * 100_000],
    ids=["compact", "spaced", "lines", "long"],
)
def test_a_server_that_never_reads_the_body_answers_each_request_once(sender, ca, status, body):
    paths = []

    def handle(handler):
        paths.append(handler.path)
        answer(handler, status)

    with stock_server(ca, handle) as address:
        statuses = [post(sender, f"{address}/{number}", body=body).status for number in range(4)]
    assert statuses == [status] * 4
    assert paths == ["/0", "/1", "/2", "/3"]


def test_a_success_that_follows_a_failure_is_not_the_next_answer(sender, receiver):
    def fail_then_succeed_too_late(sock, stopping):
        sock.sendall(bytes(Response(503)))
        sock.recv(65536)
        sock.sendall(bytes(Response(200)))

    receiver.respond = lambda request: fail_then_succeed_too_late
    assert [post(sender, receiver.url()).status for _ in range(2)] == [503, 503]


def answer_twice_while_the_loop_is_stopped(sender, receiver, second):
    answered = threading.Event()
    written = threading.Event()

    def answer_twice(sock, stopping):
        sock.sendall(bytes(Response(200)))
        answered.wait(PATIENT)
        sock.sendall(bytes(second))
        written.set()
        return True

    receiver.respond = lambda request: answer_twice
    assert post(sender, receiver.url()).status == 200
    answered.set()
    assert written.wait(PATIENT)


def test_a_second_response_that_waits_unread_is_not_the_next_answer(sender, receiver):
    answer_twice_while_the_loop_is_stopped(sender, receiver, Response(200))
    receiver.respond = lambda request: Response(500)
    sender.start(Target(receiver.url()), {}, b"", PATIENT, "next")
    assert finish(sender)["next"].status == 500
    assert len(receiver.requests) == 2


@pytest.mark.parametrize(("second", "connections"), [(200, [1, 2, 3]), (408, [1, 2, 2])])
def test_a_server_caught_answering_twice_gets_one_request_for_each_connection(
    sender, receiver, second, connections
):
    answer_twice_while_the_loop_is_stopped(sender, receiver, Response(second))
    receiver.respond = lambda request: Response()
    for _ in range(2):
        assert post(sender, receiver.url()).reason == Reason.OK
    assert [request.connection for request in receiver.requests] == connections


def test_an_idle_timeout_that_crosses_a_request_is_not_its_answer(sender, receiver):
    post(sender, receiver.url())
    timed_out = Response(408, {"Connection": "close", "Retry-After": "9"}, b"Idle")
    receiver.respond = lambda request: timed_out if request.connection == 1 else Response(503)
    assert post(sender, receiver.url()) == Outcome(Reason.SERVER_ERROR, 503)


@pytest.mark.parametrize(
    ("refusal", "requests"),
    [(Response(400), 1), (Response(400, {"Connection": "close"}), 2), (raw(b"<html>"), 2)],
    ids=["plain", "closing", "not HTTP"],
)
def test_a_real_refusal_stands_after_one_repeat_at_most(sender, receiver, refusal, requests):
    post(sender, receiver.url())
    receiver.requests.clear()
    receiver.respond = lambda request: refusal
    assert post(sender, receiver.url()).reason in (Reason.HTTP_ERROR, Reason.BAD_RESPONSE)
    assert len(receiver.requests) == requests
