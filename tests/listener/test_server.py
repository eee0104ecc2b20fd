import socket
import ssl
from datetime import timedelta
from http.client import HTTPSConnection
from queue import SimpleQueue

import pytest

from django_webhooks.listener import Listener, ensure_certificate, format_arrival
from django_webhooks.profiles import MeuPedido, Slack, Standard, Typedit
from tests.support.signed import signed


@pytest.fixture
def certificate(tmp_path):
    return ensure_certificate(tmp_path)


@pytest.fixture
def arrivals():
    return SimpleQueue()


@pytest.fixture
def listener(certificate, arrivals):
    with Listener(certificate, arrivals.put) as listener:
        listener.expect("/", Typedit(), "secret")
        yield listener


@pytest.fixture
def connect(certificate):
    context = ssl.create_default_context(cafile=certificate.ca_path)
    context.verify_flags |= ssl.VERIFY_X509_STRICT  # the default from Python 3.13 on
    connections = []

    def connect(listener, host="127.0.0.1"):
        connections.append(HTTPSConnection(host, listener.port, context=context, timeout=30))
        return connections[-1]

    yield connect
    for connection in connections:
        connection.close()


def post(connection, path, body, headers):
    connection.request("POST", path, body, headers)
    with connection.getresponse() as response:
        response.read()
        return response.status


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_one_strictly_checked_connection_serves_several_contracts(
    listener, connect, arrivals, host
):
    connection = connect(listener, host)
    sockets = set()
    for path, profile in {"/a": Standard(), "/b": Typedit(), "/c": MeuPedido()}.items():
        secret = profile.new_secret()
        listener.expect(path, profile, [profile.new_secret(), secret])
        body, headers = signed(profile, secret)
        assert post(connection, f"{path}?q=1", body, headers) == 200
        arrival = arrivals.get_nowait()
        assert (arrival.path, arrival.body, arrival.verified) == (f"{path}?q=1", body, True)
        assert headers.items() <= arrival.headers.items()
        sockets.add(connection.sock)
    assert sockets == {connection.sock} != {None}


@pytest.mark.parametrize(
    ("path", "extra", "status", "problem"),
    [
        ("/", {}, 401, "header is missing"),
        ("/elsewhere", {}, 404, "Nothing is expected"),
        ("/", {"Content-Length": "-1"}, 411, "Content-Length"),
        ("/", {"Content-Length": "99999999"}, 413, "2 MiB"),
    ],
)
def test_a_refusal_is_reported_with_its_cause(
    listener, connect, arrivals, path, extra, status, problem
):
    assert post(connect(listener), path, b"", extra) == status
    arrival = arrivals.get_nowait()
    assert (arrival.status, arrival.verified) == (status, False)
    assert problem in arrival.problem


def test_it_fails_the_first_verified_requests(listener, connect):
    listener.expect("/", Typedit(), "secret", fail_first=2, fail_status=503)
    connection = connect(listener)
    keys = ["wrong", "secret", "secret", "secret"]
    assert [post(connection, "/", *signed(Typedit(), key)) for key in keys] == [401, 503, 503, 200]


def test_a_stall_holds_only_its_own_request_and_ends_with_the_listener(
    certificate, connect, arrivals
):
    with Listener(certificate, arrivals.put) as listener:
        listener.expect("/slow", Typedit(), "secret", stall=timedelta(hours=1))
        listener.expect("/", Typedit(), "secret")
        stalled = connect(listener)
        stalled.request("POST", "/slow", *signed(Typedit(), "secret"))
        assert arrivals.get(timeout=30).verified
        assert post(connect(listener), "/", *signed(Typedit(), "secret")) == 200
    with pytest.raises((ConnectionError, ssl.SSLError)):
        stalled.getresponse()


def test_silent_and_distrustful_clients_disturb_nobody(listener, connect, capsys):
    distrustful = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    with socket.create_connection(("127.0.0.1", listener.port)):
        with pytest.raises(ssl.SSLCertVerificationError):
            HTTPSConnection("127.0.0.1", listener.port, context=distrustful).connect()
        assert post(connect(listener), "/", *signed(Typedit(), "secret")) == 200
    assert capsys.readouterr().err == ""


@pytest.mark.parametrize(
    ("path", "options", "complaint"),
    [
        ("hook", {}, "start with '/'"),
        ("/", {"fail_status": 200}, "from 300 to 599"),
        ("/", {"fail_first": -1}, "negative"),
    ],
)
def test_a_bad_expectation_is_refused(listener, path, options, complaint):
    with pytest.raises(ValueError, match=complaint):
        listener.expect(path, Typedit(), "secret", **options)


def test_a_profile_with_no_secret_is_accepted_and_not_called_verified(listener, connect, arrivals):
    listener.expect("/chat", Slack(), [])
    assert post(connect(listener), "/chat", b"{}", {}) == 200
    arrival = arrivals.get()
    assert not arrival.verified
    assert "200, unsigned" in format_arrival(arrival)
