import socket
import ssl
from ipaddress import ip_network

import pytest
import trustme

from django_webhooks.transport import Outcome, Reason
from tests.support.proxy import Proxy
from tests.support.receiver import Response, drip, garbage, hang, interim, raw
from tests.transport.conftest import post

DENIED = "Egress proxying is denied to host '127.0.0.1:443'"


def smokescreen(status, message):
    return raw(bytes(Response(status, {"X-Smokescreen-Error": message})))


@pytest.fixture
def proxy():
    with Proxy("egress:p@ss") as proxy:
        yield proxy


@pytest.fixture
def sender(make_client, proxy):
    return make_client(proxy=proxy.url("egress:p%40ss"))


def test_the_tunnel_goes_to_the_vetted_address_under_the_name(sender, proxy, receiver):
    for _ in range(2):
        assert post(sender, receiver.url(host="shop.example")).reason == Reason.OK
    assert proxy.tunnels == [f"127.0.0.1:{receiver.port}"]
    assert receiver.requests[0].server_name == "shop.example"
    assert "Proxy-Authorization" not in receiver.requests[0].headers


def test_the_certificate_must_match_the_name_not_the_address(sender, receiver, dns):
    dns["uncertified.example"] = ["127.0.0.1"]
    assert post(sender, receiver.url(host="uncertified.example")).reason == Reason.CERTIFICATE


def test_the_guard_holds_behind_a_proxy(make_client, proxy, receiver):
    sender = make_client(proxy=proxy.url("egress:p%40ss"), allowed_networks=())
    assert post(sender, receiver.url(host="shop.example")) == Outcome(Reason.FORBIDDEN_ADDRESS)
    assert proxy.connections == 0


def test_the_proxy_itself_may_be_private_and_an_ipv6_target_is_bracketed(make_client, proxy):
    proxy.respond = raw(bytes(Response(502)))
    sender = make_client(proxy=proxy.url("egress:p%40ss"), allowed_networks=[ip_network("::1")])
    assert post(sender, "https://[::1]/").reason == Reason.UNREACHABLE
    assert proxy.tunnels == ["[::1]:443"]


def test_an_endpoint_that_the_proxy_cannot_reach_has_failed(sender, closed_port):
    outcome = post(sender, f"https://127.0.0.1:{closed_port}/")
    assert outcome == Outcome(Reason.UNREACHABLE, detail="The proxy answered 502")


def test_a_silent_address_leaves_time_for_the_next(sender, proxy, receiver, dns, monkeypatch):
    monkeypatch.setattr("django_webhooks.transport.sockets.ADDRESS_SECONDS", 0.5)
    dns["shop.example"] = ["127.0.0.2", "127.0.0.1"]
    silent = ("127.0.0.2", receiver.port)
    with socket.create_server(silent, backlog=0), socket.socket() as fills_the_backlog:
        fills_the_backlog.connect(silent)
        assert post(sender, receiver.url(host="shop.example")).reason == Reason.OK


@pytest.mark.parametrize(
    ("behaviour", "reason"),
    [
        (raw(bytes(Response(403))), Reason.FORBIDDEN_ADDRESS),
        (
            smokescreen(407, f"{DENIED}: host matched rule in global deny list."),
            Reason.FORBIDDEN_ADDRESS,
        ),
        (smokescreen(407, f"{DENIED}: Client role cannot be determined."), Reason.OUR_FAULT),
        (smokescreen(407, f"{DENIED}: no rule matched."), Reason.OUR_FAULT),
        (smokescreen(500, "An unexpected error occurred: x"), Reason.OUR_FAULT),
        (smokescreen(502, "Failed to connect to remote host: x"), Reason.UNREACHABLE),
        (raw(bytes(Response(503, {"Retry-After": "1"}, b"Proxy overloaded."))), Reason.OUR_FAULT),
        (raw(bytes(Response(503, {"X-Squid-Error": "ERR_CONNECT_FAIL 111"}))), Reason.UNREACHABLE),
        (raw(bytes(Response(504))), Reason.TIMEOUT),
        (raw(bytes(Response(429))), Reason.OUR_FAULT),
        (raw(), Reason.OUR_FAULT),
        (garbage(), Reason.OUR_FAULT),
        (raw(b"SSH-2.0-Server\r\n", keep_alive=True), Reason.OUR_FAULT),
        (raw(b"HTTP/1.1 200 OK\r\nVia: "), Reason.OUR_FAULT),
        (raw(b"HTTP/1.0 403 No\nVia: proxy\n\n"), Reason.FORBIDDEN_ADDRESS),
        (interim(Response(502), 100), Reason.UNREACHABLE),
    ],
)
def test_a_refused_tunnel_is_put_on_the_right_side(sender, proxy, receiver, behaviour, reason):
    proxy.respond = behaviour
    assert post(sender, receiver.url())[:2] == (reason, None)


@pytest.mark.parametrize("behaviour", [hang(), drip()], ids=["silence", "drip"])
def test_the_deadline_covers_the_tunnel(sender, proxy, receiver, behaviour):
    proxy.respond = behaviour
    assert post(sender, receiver.url(), timeout=0.5) == Outcome(Reason.TIMEOUT)


def test_silent_addresses_that_use_up_the_time_are_not_blamed_on_the_proxy(sender, proxy, dns):
    dns["shop.example"] = [f"127.0.0.{number}" for number in range(1, 30)]
    proxy.respond = hang()
    assert post(sender, "https://shop.example/", timeout=0.5) == Outcome(Reason.TIMEOUT)


def test_wrong_credentials_are_our_fault(make_client, proxy, receiver):
    outcome = post(make_client(proxy=proxy.url("egress:wrong")), receiver.url())
    assert outcome == Outcome(Reason.OUR_FAULT, detail="The proxy answered 407")


@pytest.mark.parametrize("host", ["127.0.0.1", "unknown.example"])
def test_a_proxy_that_is_down_is_our_fault_and_is_not_bypassed(
    make_client, receiver, closed_port, host
):
    outcome = post(make_client(proxy=f"http://u:pw@{host}:{closed_port}"), receiver.url())
    assert outcome.reason == Reason.OUR_FAULT
    assert outcome.detail.startswith("The proxy")
    assert receiver.connections == 0


@pytest.mark.parametrize(
    "url", ["proxy.example:3128", "socks5://proxy.example", "http://", "http://u:p/w@proxy.example"]
)
def test_an_unusable_proxy_url_is_refused_at_once(make_client, url):
    with pytest.raises(ValueError, match=r"^The proxy must be given as http"):
        make_client(proxy=url)


def test_a_proxy_that_dies_in_mid_request_is_our_fault(sender, proxy, receiver):
    receiver.respond = lambda request: proxy.__exit__() or hang()
    assert post(sender, receiver.url()).reason == Reason.OUR_FAULT


def test_an_endpoint_that_hangs_up_behind_a_working_proxy_has_failed(sender, receiver):
    receiver.respond = lambda request: raw()
    assert post(sender, receiver.url()).reason == Reason.RESET


@pytest.mark.parametrize(("trusted", "reason"), [(True, Reason.OK), (False, Reason.OUR_FAULT)])
def test_an_https_proxy_needs_a_trusted_certificate(make_client, ca, receiver, trusted, reason):
    with Proxy("egress:pw", ca if trusted else trustme.CA()) as proxy:
        sender = make_client(proxy=proxy.url("egress:pw", "shop.example"))
        assert post(sender, receiver.url(), body=bytes(100_000)).reason == reason
        receiver.respond = lambda request: raw()
        assert post(sender, receiver.url()).reason == (Reason.RESET if trusted else reason)


def test_no_proxy_in_the_environment_does_not_bypass_it(sender, proxy, receiver, monkeypatch):
    monkeypatch.setenv("no_proxy", "*")
    assert post(sender, receiver.url()).reason == Reason.OK
    assert len(proxy.tunnels) == 1


def test_wanting_a_client_certificate_is_seen_through_the_tunnel(sender, receiver):
    receiver.context.maximum_version = ssl.TLSVersion.TLSv1_2
    receiver.context.verify_mode = ssl.CERT_REQUIRED
    assert post(sender, receiver.url()).reason == Reason.CLIENT_CERTIFICATE


def test_a_proxy_that_dies_under_a_kept_tunnel_is_our_fault(sender, proxy, receiver):
    post(sender, receiver.url())
    receiver.respond = lambda request: proxy.__exit__() or hang()
    assert post(sender, receiver.url()).reason == Reason.OUR_FAULT


@pytest.mark.parametrize(
    ("behaviour", "reason"), [(None, Reason.OK), (raw(bytes(Response(502))), Reason.UNREACHABLE)]
)
def test_the_answer_to_a_second_tunnel_is_not_the_endpoints(
    sender, proxy, receiver, behaviour, reason
):
    post(sender, receiver.url())
    proxy.respond = behaviour
    receiver.respond = lambda request: raw() if request.connection == 1 else Response(delay=0.7)
    assert post(sender, receiver.url()).reason == reason


@pytest.mark.parametrize("secure", [False, True], ids=["http", "https"])
@pytest.mark.parametrize("when", ["at once", "in the handshake", "with notice"])
def test_a_tunnel_that_closes_before_the_handshake_ends_is_a_reset(
    make_client, ca, receiver, caplog, secure, when
):
    def open_and_close(sock, stopping):
        sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_CORK, when != "in the handshake")
        sock.sendall(b"HTTP/1.1 200 Connected\r\n\r\n")
        if when == "in the handshake":
            sock.recv(65536)
        elif when == "with notice" and secure:
            sock.setblocking(False)
            sock.unwrap()

    with Proxy(ca=ca if secure else None) as proxy:
        proxy.respond = open_and_close
        sender = make_client(proxy=proxy.url())
        for _ in range(5):
            assert post(sender, receiver.url(), timeout=2).reason == Reason.RESET
    assert caplog.records == []
