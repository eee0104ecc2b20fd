import itertools
import ssl
import threading

import pytest

from django_webhooks.transport import Outcome, Reason, Target, pool, tls
from tests.support.receiver import Response, hang, raw, reset
from tests.transport.conftest import PATIENT, finish, post


def test_a_connection_serves_many_urls_until_one_fails(sender, receiver):
    receiver.respond = lambda request: Response(int(request.path[1:]), body=b"x" * 50_000)
    statuses = [200, 202, 500, 302, 200]
    assert [post(sender, receiver.url(f"/{status}")).status for status in statuses] == statuses
    assert [request.connection for request in receiver.requests] == [1, 1, 1, 2, 3]


def test_a_connection_is_kept_after_a_large_body(sender, receiver):
    for _ in range(2):
        assert post(sender, receiver.url(), body=bytes(1_000_000)).reason == Reason.OK
    assert receiver.connections == 1


def test_names_on_one_address_do_not_share_a_connection(sender, receiver, dns):
    dns["uncertified.example"] = ["127.0.0.1"]
    assert post(sender, receiver.url(host="shop.example")).reason == Reason.OK
    assert post(sender, receiver.url(host="uncertified.example")).reason == Reason.CERTIFICATE


def test_a_connection_closed_while_idle_is_replaced(sender, receiver):
    post(sender, receiver.url())
    receiver.drop_connections()
    assert post(sender, receiver.url()).reason == Reason.OK
    assert [request.connection for request in receiver.requests] == [1, 2]


@pytest.mark.parametrize("hang_up", [raw(), reset()], ids=["close", "reset"])
@pytest.mark.parametrize(
    ("second", "reason"), [(Response(), Reason.OK), (reset(), Reason.RESET)], ids=["ok", "again"]
)
def test_a_connection_closed_under_a_request_means_one_resend(
    sender, receiver, hang_up, second, reason
):
    post(sender, receiver.url())
    receiver.respond = lambda request: hang_up if request.connection == 1 else second
    assert post(sender, receiver.url()).reason == reason
    assert [request.connection for request in receiver.requests] == [1, 1, 2]


@pytest.mark.parametrize(
    ("behaviour", "timeout", "reason"),
    [(raw(b"HTTP/1.1 200 OK\r\n"), PATIENT, Reason.RESET), (hang(), 0.5, Reason.TIMEOUT)],
)
def test_a_request_that_the_server_took_is_not_resent(sender, receiver, behaviour, timeout, reason):
    post(sender, receiver.url())
    receiver.respond = lambda request: behaviour
    assert post(sender, receiver.url(), timeout=timeout) == Outcome(reason)
    assert receiver.connections == 1


@pytest.mark.parametrize("extra", [bytes(Response(200)), b"HTTP/1.1 200 OK\r\nX: "])
@pytest.mark.parametrize("together", [True, False], ids=["same record", "later record"])
def test_unsolicited_bytes_are_never_the_next_answer(sender, receiver, extra, together):
    answered, written = threading.Event(), threading.Event()

    def answer_twice(sock, stopping):
        sock.sendall(bytes(Response(202)) + (extra if together else b""))
        answered.wait(PATIENT)
        sock.sendall(b"" if together else extra)
        written.set()
        return True

    receiver.respond = lambda request: answer_twice
    assert post(sender, receiver.url()).status == 202
    answered.set()
    assert together or written.wait(PATIENT)
    receiver.respond = lambda request: Response(500)
    assert post(sender, receiver.url()).status == 500


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
def test_each_of_many_hosts_resumes_its_tls_session(sender, receiver, dns, version):
    receiver.context.maximum_version = ssl.TLSVersion[version]
    resumed = []

    def answer_and_close(sock, stopping):
        resumed.append(sock.session_reused)
        sock.sendall(bytes(Response(headers={"Connection": "close"})))
        sock.unwrap()  # Or the server would forget a TLS 1.2 session.

    receiver.respond = lambda request: answer_and_close
    names = [f"host{number}.shops.example" for number in range(40)]
    dns.update(dict.fromkeys(names, ("127.0.0.1",)))
    for name in names * 2:
        assert post(sender, receiver.url(host=name)).reason == Reason.OK
    assert resumed == [False] * 40 + [True] * 40


@pytest.mark.parametrize(
    ("leaks", "leaked", "reads"), [(True, 0, 1), (True, 9999, 0), (False, 0, 5)]
)
def test_sessions_are_rationed_where_reading_one_leaks(
    sender, receiver, monkeypatch, leaks, leaked, reads
):
    seen, read = [], ssl.SSLObject.session.fget
    monkeypatch.setattr(ssl.SSLObject, "session", property(lambda it: seen.append(1) or read(it)))
    monkeypatch.setattr(tls, "SESSIONS_LEAK", leaks)
    monkeypatch.setattr(tls, "_leaked", itertools.count(leaked))
    receiver.context.num_tickets = 0
    receiver.respond = lambda request: Response(headers={"Connection": "close"})
    for _ in range(5):
        assert post(sender, receiver.url()).reason == Reason.OK
    assert len(seen) == reads


def test_all_hosts_share_one_bound_and_the_least_used_goes(make_client, receiver, dns, monkeypatch):
    monkeypatch.setattr(pool, "MAX_IDLE", 2)
    monkeypatch.setattr(pool, "IDLE_SWEEP_SECONDS", pool.SWEEP_SECONDS)
    sender = make_client()
    for name in "abacadab":
        dns[f"{name}.shops.example"] = ["127.0.0.1"]
        post(sender, receiver.url(host=f"{name}.shops.example"))
        sender.wait(pool.SWEEP_SECONDS * 2)
    assert [request.connection for request in receiver.requests] == [1, 2, 1, 3, 1, 4, 1, 5]


def test_many_requests_on_one_host_get_their_own_answers_and_keep_their_connections(
    sender, receiver, caplog
):
    count = 40
    all_in = threading.Barrier(count, timeout=PATIENT)

    def echo(request):
        all_in.wait()
        return Response(body=request.body)

    receiver.respond = echo
    for _ in range(3):
        for number in range(count):
            sender.start(Target(receiver.url()), {}, b"%d" % number, PATIENT, str(number))
        excerpts = {tag: outcome.excerpt for tag, outcome in finish(sender).items()}
        assert excerpts == {str(number): str(number) for number in range(count)}
    assert receiver.connections == receiver.peak_concurrency == count
    assert caplog.records == []


def test_closing_leaves_no_connection_even_one_in_flight(sender, receiver):
    post(sender, receiver.url(host="shop.example"))
    receiver.respond = lambda request: sender.wake() or hang()
    sender.start(Target(receiver.url()), {}, b"", PATIENT, None)
    assert sender.wait(PATIENT) == []
    sender.close()
    assert receiver.wait_until(lambda: not receiver.open_connections)


def fill_the_pool(sender, receiver, count):
    all_in = threading.Barrier(count, timeout=PATIENT)
    receiver.respond = lambda request: (all_in.wait(), Response())[1]
    for tag in range(count):
        sender.start(Target(receiver.url()), {}, b"", PATIENT, tag)
    finish(sender)
    receiver.respond = lambda request: Response()
    receiver.requests.clear()


def test_a_server_that_closes_all_its_idle_connections_fails_no_request(sender, receiver):
    fill_the_pool(sender, receiver, 30)
    receiver.drop_connections()
    assert post(sender, receiver.url()).reason == Reason.OK


def test_a_request_that_crashes_the_server_is_resent_only_once(sender, receiver):
    fill_the_pool(sender, receiver, 30)
    receiver.respond = lambda request: reset()
    assert post(sender, receiver.url()).reason == Reason.RESET
    assert len(receiver.requests) == 2
