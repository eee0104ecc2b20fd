"""No socket outlives its request, whatever the other side does."""

import gc
import os
import socket
import threading
import time
import warnings
from concurrent.futures import Future
from contextlib import suppress

import pytest

from django_webhooks.transport import Reason, Target, connection
from tests.support.proxy import Proxy
from tests.support.receiver import Response, drip, hang
from tests.transport.conftest import PATIENT, Plain, post


def is_connected_to(port):
    """Whether this process holds a socket that was connected to the port."""
    for name in os.listdir("/dev/fd"):
        try:
            sock = socket.socket(fileno=int(name))
        except OSError:
            continue
        try:
            if sock.family == socket.AF_INET and sock.getpeername()[1] == port:
                return True
        except OSError:
            pass
        finally:
            sock.detach()
    return False


@pytest.mark.parametrize("size", [0, 16 << 20], ids=["small", "unread"])
@pytest.mark.parametrize("then", ["silence", "flood", "half close"])
def test_a_close_that_the_server_never_finishes_is_cut_short(sender, receiver, size, then):
    answered = threading.Event()

    def answer_and_stay(sock, stopping):
        with receiver.context.wrap_socket(sock, server_side=True) as tls:
            tls.recv(1)
            tls.sendall(bytes(Response(200, {"Connection": "close"})))
            answered.wait(PATIENT)
            if then == "flood":
                drip(b"", bytes(4096), 0.001)(tls, stopping)
            elif then == "half close":
                socket.socket.shutdown(tls, socket.SHUT_WR)
            stopping.wait()

    with Plain(answer_and_stay) as server:
        assert post(sender, server.url, body=bytes(size), timeout=1).reason == Reason.OK
        answered.set()
        give_up = time.monotonic() + 4  # uvloop itself would wait for 30 s, or for ever.
        while is_connected_to(server.port):
            assert time.monotonic() < give_up
            sender.wait(0.05)


def test_a_request_answered_early_may_still_be_read_just_after_its_deadline(
    sender, receiver, monkeypatch
):
    monkeypatch.setattr(connection, "BODY_SECONDS", PATIENT)
    size, may_read, received = 16 << 20, threading.Event(), Future()

    def answer_then_read(sock, stopping):
        with receiver.context.wrap_socket(sock, server_side=True) as tls:
            tls.recv(1)
            tls.sendall(bytes(Response(200, {"Connection": "close"})))
            may_read.wait(PATIENT)
            count = 0
            with suppress(OSError):
                while chunk := tls.recv(65536):
                    count += len(chunk)
            received.set_result(count)

    with Plain(answer_then_read) as server:
        assert post(sender, server.url, body=bytes(size), timeout=1).reason == Reason.OK
        sender.wait(1.2)
        may_read.set()
        while not received.done():
            sender.wait(0.05)
    assert received.result() > size


def test_closing_leaves_no_tunnel_that_was_being_asked_for(make_client, receiver):
    with Proxy() as proxy, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        sender = make_client(proxy=proxy.url())
        proxy.respond = lambda sock, stopping: sender.wake() or hang()(sock, stopping)
        sender.start(Target(receiver.url()), {}, b"", PATIENT, None)
        assert sender.wait(PATIENT) == []
        sender.close()
        gc.collect()
        assert not is_connected_to(proxy.port)
    assert [str(warning.message) for warning in caught] == []
