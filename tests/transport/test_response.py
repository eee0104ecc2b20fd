import gzip
import socket
import threading
import time
from contextlib import suppress

import pytest
from django.utils import translation
from hypothesis import given, settings
from hypothesis import strategies as st

from django_webhooks.transport import Outcome, Reason, Target
from django_webhooks.transport.exchange import storable
from tests.support.receiver import Response, drip, endless_body, garbage, interim, raw, reset
from tests.transport.conftest import PATIENT, Plain, finish, post

OK = b"HTTP/1.1 200 OK\r\n"


@pytest.fixture
def answer(sender, receiver):
    def answer(behaviour):
        receiver.respond = lambda request: behaviour
        return post(sender, receiver.url())

    return answer


@pytest.mark.parametrize(
    ("status", "reason"),
    [
        (200, Reason.OK),
        (202, Reason.OK),
        (204, Reason.OK),
        (299, Reason.OK),
        (304, Reason.REDIRECT),
        (400, Reason.HTTP_ERROR),
        (403, Reason.UNAUTHORIZED),
        (410, Reason.NOT_FOUND),
        (429, Reason.RATE_LIMITED),
        (503, Reason.SERVER_ERROR),
        (999, Reason.HTTP_ERROR),
    ],
)
def test_a_status_has_its_reason_and_is_asked_for_once(answer, receiver, status, reason):
    assert answer(Response(status)) == Outcome(reason, status)
    assert len(receiver.requests) == 1


def test_a_failure_keeps_its_body_and_retry_after(answer):
    outcome = answer(Response(503, {"retry-AFTER": "120"}, "Em manutenção".encode()))
    assert outcome == Outcome(Reason.SERVER_ERROR, 503, "Em manutenção", retry_after="120")


def test_a_redirect_is_not_followed_and_says_where_without_credentials(answer, receiver):
    outcome = answer(Response(302, {"Location": receiver.url("/login", "user:pw@127.0.0.1")}))
    assert outcome == Outcome(Reason.REDIRECT, 302, detail=receiver.url("/login", "***@127.0.0.1"))
    assert [request.path for request in receiver.requests] == ["/"]


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ("Cannot POST /hook/T0123456789abcdef?key=s3cret", "Cannot POST ***"),
        ("/hook/T0123456789abcdef/?key=s3cret", "***/?***"),
        ("/login?next=%2Fhook%2FT0123456789abcdef", "/login?next=%2Fhook%2F***"),
        ("Bad token K0123456789abcdef", "Bad token ***"),
    ],
)
def test_a_response_that_repeats_a_credential_is_stored_without_it(sender, receiver, said, kept):
    receiver.respond = lambda request: Response(301, {"Location": said}, said.encode())
    url = receiver.url("/hook/T0123456789abcdef?key=s3cret")
    outcome = post(sender, url, extra={"Authorization": "Bearer K0123456789abcdef"})
    assert outcome.excerpt == outcome.detail == kept


def test_a_short_token_is_masked_where_the_slashes_are_escaped(sender, receiver):
    receiver.respond = lambda request: Response(404, body=b"No &#x2F;hook&#x2F;T0KEN")
    assert post(sender, receiver.url("/hook/T0KEN")).excerpt == "No &#x2F;hook&#x2F;***"


def test_a_long_location_is_cut(answer):
    assert answer(Response(301, {"Location": "/" + "a" * 5000})).detail == "/" + "a" * 254


def test_invalid_text_and_nul_bytes_leave_a_storable_excerpt(answer):
    assert answer(Response(body=b"a\0b\xff")) == Outcome(Reason.OK, 200, "a\ufffdb\ufffd")


def test_a_huge_body_is_a_success_and_is_not_downloaded(answer, receiver):
    written = []

    def hundred_megabytes(sock, stopping):
        sock.sendall(OK + b"Content-Length: 100000000\r\n\r\n")
        for _ in range(100):
            sock.sendall(b"x" * 1_000_000)
            written.append(1)

    assert answer(hundred_megabytes) == Outcome(Reason.OK, 200, "x" * 1024)
    assert receiver.wait_until(lambda: not receiver.open_connections)
    assert len(written) < 100


def test_a_compressed_body_is_never_inflated(answer):
    body = gzip.compress(b"x" * 1_000_000)
    assert "xxxx" not in answer(Response(302, {"Content-Encoding": "gzip"}, body)).excerpt


@pytest.mark.parametrize(
    "behaviour",
    [
        endless_body(),
        drip(OK + b"Content-Length: 99999\r\n\r\n"),
        raw(OK + b"Content-Length: 9\r\n\r\n", keep_alive=True),
        raw(OK + b"Content-Length: 9\r\n\r\ncut"),
        raw(OK + b"Transfer-Encoding: chunked\r\n\r\nnot a chunk\r\n", keep_alive=True),
    ],
    ids=["endless", "dripping", "withheld", "cut short", "bad chunk"],
)
def test_a_broken_body_is_a_success_that_costs_the_connection(answer, receiver, behaviour):
    start = time.monotonic()
    assert answer(behaviour)[:2] == (Reason.OK, 200)
    assert time.monotonic() - start < PATIENT  # It did not sit out the deadline.
    assert receiver.wait_until(lambda: not receiver.open_connections)


@pytest.mark.parametrize(
    "response",
    [
        b"HTTP/1.0 200 OK\r\n\r\nhi",
        b"HTTP/1.1 200\r\nContent-Length: 2\r\n\r\nhi",
        b"HTTP/1.1 200 OK\nContent-Length: 2\n\nhi",
        OK + b"X-Odd: \x01\xe9\r\nContent-Length: 2\r\n\r\nhi",
        OK + b"X-Folded: a\r\n b\r\nContent-Length: 2\r\n\r\nhi",
        OK + b"Upgrade: h2,h2c\r\nConnection: Upgrade\r\nContent-Length: 2\r\n\r\nhi",
        OK + b"Content-Length: 2\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nhi\r\n0\r\n\r\n",
        OK + b"Transfer-Encoding: chunked\r\n\r\n1\r\nh\r\n1\r\ni\r\n0\r\nX-Trailer: 1\r\n\r\n",
    ],
)
def test_the_dialects_of_real_servers_are_understood(answer, response):
    assert answer(raw(response)) == Outcome(Reason.OK, 200, "hi")


@pytest.mark.parametrize(
    "headers",
    [
        b"Content-Length: 2\r\nContent-Length: 2\r\n",
        b"Bad Name: 1\r\n",
        b"No colon\r\n",
    ],
)
def test_a_success_with_sloppy_headers_is_still_a_success(answer, receiver, headers):
    assert answer(raw(OK + headers + b"\r\nhi", keep_alive=True))[:2] == (Reason.OK, 200)
    assert answer(Response(500)).status == 500


def test_a_response_may_come_byte_by_byte(answer):
    response = bytes(Response(429, {"Retry-After": "30"}))
    outcome = answer(raw(*(bytes([byte]) for byte in response)))
    assert outcome == Outcome(Reason.RATE_LIMITED, 429, retry_after="30")


@pytest.mark.parametrize("status", [100, 102, 103, 199])
def test_an_interim_response_is_skipped_and_shifts_no_later_answer(answer, receiver, status):
    assert answer(interim(Response(200), status)).status == 200
    assert answer(Response(500)).status == 500
    assert receiver.connections == 1


@pytest.mark.parametrize(
    "head", [b"HTTP/1.0 100 Continue\r\n", b"HTTP/1.1 100 Continue\r\nConnection: close\r\n"]
)
def test_an_interim_response_does_not_end_the_connection(answer, head):
    final = bytes(Response(body=b"hi"))
    assert answer(raw(head + b"\r\n", final)) == Outcome(Reason.OK, 200, "hi")
    assert answer(raw(head + b"\r\n" + final)) == Outcome(Reason.OK, 200, "hi")


def test_an_early_refusal_counts_though_the_next_write_fails(sender, receiver):
    may_read, has_read, may_refuse, has_closed = (threading.Event() for _ in range(4))

    def read_some_and_refuse(sock, stopping):
        with receiver.context.wrap_socket(sock, server_side=True) as tls:
            tls.recv(1)
            sender.wake()
            may_read.wait(PATIENT)
            tls.settimeout(0.2)
            with suppress(TimeoutError):
                while tls.recv(65536):
                    pass
            has_read.set()
            may_refuse.wait(PATIENT)
            tls.sendall(bytes(Response(413, body=b"Too large")))
            reset()(tls, stopping)
        has_closed.set()

    def keep_the_loop_busy():
        """The loop has seen that it can write to the server, and gets to that after this."""
        sender.loop.remove_reader(ours)
        may_refuse.set()
        has_closed.wait(PATIENT)

    ours, theirs = socket.socketpair()
    with ours, theirs, Plain(read_some_and_refuse) as server:
        sender.start(Target(server.url), {}, bytes(32 << 20), PATIENT, "large")
        sender.loop.add_reader(ours, keep_the_loop_busy)
        assert sender.wait(PATIENT) == []
        theirs.send(b"x")
        may_read.set()
        assert has_read.wait(PATIENT)
        assert finish(sender)["large"][:3] == (Reason.HTTP_ERROR, 413, "Too large")


@pytest.mark.parametrize(
    "behaviour",
    [
        garbage(),
        raw(b"HTTP/1.1 101 Switching\r\nUpgrade: websocket\r\nConnection: upgrade\r\n\r\n"),
        drip(piece=b"x" * 4096, interval=0),
        drip(b"", b"HTTP/1.1 100 Continue\r\n\r\n" * 100, interval=0),
    ],
    ids=["garbage", "upgrade", "endless header", "endless interim"],
)
def test_what_is_no_answer_is_a_bad_response(answer, behaviour):
    assert answer(behaviour)[:2] == (Reason.BAD_RESPONSE, None)


@pytest.mark.parametrize("behaviour", [reset(), raw(), raw(OK)], ids=["reset", "close", "midway"])
def test_hanging_up_is_a_reset(answer, receiver, behaviour):
    assert answer(behaviour) == Outcome(Reason.RESET)
    assert len(receiver.requests) == 1


@settings(derandomize=True, deadline=None, database=None)
@given(st.binary(max_size=40), st.integers(0, 30))
def test_any_bytes_become_bounded_storable_text(data, limit):
    text = storable(data, limit)
    assert len(text.encode()) <= limit
    assert "\0" not in text


@pytest.mark.parametrize("reason", [reason for reason in Reason if reason != Reason.OK])
def test_every_failure_is_explained_in_both_languages(reason):
    texts = set()
    for language in ("en", "pt-br"):
        with translation.override(language):
            texts |= {str(reason.label), reason.advice}
    assert len(texts) == 4
    assert len(reason.value) <= 24
