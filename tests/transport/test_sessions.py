"""A TLS session saves a handshake, and never changes an outcome."""

import ssl
import time
from datetime import UTC, datetime, timedelta

import pytest

from django_webhooks.transport import Reason, tls
from tests.support.receiver import Receiver, Response
from tests.transport.conftest import Plain, post

VERSIONS = pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])


def note_resumptions(receiver, connection="close"):
    resumed = []

    def answer(sock, stopping):
        resumed.append(sock.session_reused)
        sock.sendall(bytes(Response(headers={"Connection": connection})))
        if connection == "close":
            sock.unwrap()  # Or the server would forget a TLS 1.2 session.
        return connection != "close"

    receiver.respond = lambda request: answer
    return resumed


@pytest.mark.parametrize(
    ("version", "connection"),
    [("TLSv1_2", "close"), ("TLSv1_3", "close"), ("TLSv1_3", "keep-alive")],
)
def test_neither_a_session_nor_a_connection_outlives_the_servers_certificate(
    sender, ca, version, connection
):
    end = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=3)
    with Receiver(ca, not_after=end) as receiver:
        receiver.context.maximum_version = ssl.TLSVersion[version]
        resumed = note_resumptions(receiver, connection)
        for _ in range(2):
            assert post(sender, receiver.url()).reason == Reason.OK
        assert resumed[1] or receiver.connections == 1
        time.sleep(end.timestamp() + 1.1 - time.time())
        outcome = post(sender, receiver.url())
    assert (outcome.reason, outcome.detail) == (Reason.CERTIFICATE, "certificate has expired")


def test_the_whole_chain_is_checked_again_once_a_session_is_old(sender, receiver, monkeypatch):
    resumed = note_resumptions(receiver)
    post(sender, receiver.url())
    post(sender, receiver.url())
    monkeypatch.setattr(tls, "time", lambda: time.time() + tls.SESSION_SECONDS)
    post(sender, receiver.url())
    post(sender, receiver.url())
    assert resumed == [False, True, False, True]


@VERSIONS
def test_a_server_that_aborts_resumed_handshakes_is_reached_without(sender, receiver, version):
    receiver.context.maximum_version = ssl.TLSVersion[version]
    aborted = []

    def abort_if_resumed(sock, stopping):
        incoming, outgoing = ssl.MemoryBIO(), ssl.MemoryBIO()
        server = receiver.context.wrap_bio(incoming, outgoing, server_side=True)
        while data := sock.recv(65536):
            incoming.write(data)
            try:
                server.read(65536)
                server.write(bytes(Response(headers={"Connection": "close"})))
            except ssl.SSLWantReadError:
                if server.session_reused:
                    aborted.append(True)
                    return
            sock.sendall(outgoing.read())

    with Plain(abort_if_resumed) as server:
        assert [post(sender, server.url).reason for _ in range(4)] == [Reason.OK] * 4
    assert len(aborted) == 1
