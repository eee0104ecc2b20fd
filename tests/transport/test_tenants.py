"""Tenants that use one receiver host share nothing on the way to it."""

import ssl
from contextlib import nullcontext
from http.server import HTTPServer
from itertools import count

import pytest

from django_webhooks.transport import Outcome, Reason, Target, pool
from django_webhooks.worker import deliver_due
from tests.support.proxy import Proxy
from tests.support.receiver import Response
from tests.support.stock_server import answer, read_body, stock_server
from tests.transport.conftest import PATIENT, finish


def with_query(request):
    request.url += "?signed=1"
    return request


@pytest.mark.parametrize("way", ["direct", "proxy", "oauth2", "auth object"])
def test_no_connection_or_token_serves_two_tenants(subscribe, ping, receiver, configure, way):
    numbers = count()
    receiver.respond = lambda _: Response(body=b'{"access_token": "token-%d"}' % next(numbers))
    oauth2 = {"token_url": receiver.url("/token"), "client_id": "same", "client_secret": "same"}
    options = {"oauth2": {"oauth2": oauth2}, "auth object": {"auth": "own"}}.get(way, {})
    with Proxy() if way == "proxy" else nullcontext() as proxy:
        configure(AUTH={"own": with_query}, PROXY=proxy and proxy.url())
        for tenant, events in [("a", 2), ("b", 12)]:
            subscribe(f"/{tenant}", tenant=tenant, max_in_flight=events, **options)
            ping.emit_many([{}] * events * 3, tenant=tenant)
        assert deliver_due() == 42

    a, b = ([r for r in receiver.requests if r.path.startswith(f"/{name}")] for name in "ab")
    assert not {request.connection for request in a} & {request.connection for request in b}
    assert receiver.connections < len(receiver.requests)
    if way == "oauth2":
        assert len({request.headers["Authorization"] for request in a + b}) == 2
        fetches = {request.connection for request in receiver.requests if request.path == "/token"}
        assert len(fetches) == 2


@pytest.mark.parametrize("status", [200, 401])
def test_a_body_that_was_not_read_reaches_no_request_of_another_tenant(sender, ca, status):
    connections = set()

    def handle(handler):
        connections.add(handler.client_address)
        answer(handler, status if handler.path == "/a" else 200)

    with stock_server(ca, handle) as address:
        sender.post(Target(f"{address}/a", tenant=1), {}, b'{"private":"of-a"}', PATIENT)
        outcome = sender.post(Target(f"{address}/b", tenant=2), {}, b"{}", PATIENT)
    assert outcome == Outcome(Reason.OK, 200)
    assert len(connections) == 2


@pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
@pytest.mark.parametrize("proxied", [False, True], ids=["direct", "proxied"])
def test_a_tenant_resumes_only_its_own_tls_session(make_client, receiver, ca, version, proxied):
    receiver.context.maximum_version = ssl.TLSVersion[version]
    resumed = []

    def answer_and_close(sock, stopping):
        resumed.append(sock.session_reused)
        sock.sendall(bytes(Response(headers={"Connection": "close"})))
        sock.unwrap()

    receiver.respond = lambda request: answer_and_close
    with Proxy(ca=ca) if proxied else nullcontext() as proxy:
        sender = make_client(proxy=proxy and proxy.url())
        for tenant in [1, 1, 2, 2, 1, 3]:
            assert (
                sender.post(Target(receiver.url(), tenant=tenant), {}, b"", PATIENT).status == 200
            )
    assert resumed == [False, True, False, True, True, False]


def test_many_tenants_keep_no_more_idle_connections_than_the_bound(
    make_client, receiver, monkeypatch
):
    monkeypatch.setattr(pool, "MAX_IDLE", 5)
    sender = make_client()
    for tenant in range(40):
        sender.post(Target(receiver.url(), tenant=tenant), {}, b"", PATIENT)
        assert sum(map(len, sender.pool.idle.values())) <= 5
    sender.wait(0.05)
    assert receiver.wait_until(lambda: receiver.open_connections == 5)


def test_a_server_that_serves_one_connection_at_a_time_gets_to_every_tenant(
    sender, ca, monkeypatch
):
    monkeypatch.setattr(pool, "STALLED_SECONDS", 0.1)

    def handle(handler):
        read_body(handler)
        answer(handler, 200)

    with stock_server(ca, handle, HTTPServer) as address:
        for tenant in range(4):
            sender.start(Target(address, tenant=tenant), {}, b"{}", 10, tenant)
        outcomes = finish(sender)
        sender.close()
    assert [outcome.reason for outcome in outcomes.values()] == [Reason.OK] * 4
