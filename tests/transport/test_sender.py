import errno
import logging
import os
import resource
import socket
import ssl
import threading
import time
from base64 import b64decode
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from ipaddress import ip_network

import pytest
import sentry_sdk
import trustme
from sentry_sdk.integrations.logging import LoggingIntegration

from django_webhooks.transport import Outcome, Phase, Reason, Target, resolver
from django_webhooks.transport.urls import clean_url
from tests.support.proxy import Proxy
from tests.support.receiver import Receiver, Response, drip, hang
from tests.transport.conftest import LOOPBACK, PATIENT, Plain, finish, post


@pytest.mark.parametrize("size", [0, 1, 600_000, 2_000_000])
def test_the_request_arrives_exactly_as_given(sender, receiver, size):
    body = os.urandom(size)
    url = receiver.url("/a%2Fb/../c?x=1", "shop.example")
    outcome = post(sender, url, headers={"X-Id": "1"}, body=body, extra={"X-Key": "k"})
    (request,) = receiver.requests
    assert outcome == Outcome(Reason.OK, 200)
    assert (request.method, request.path, request.body) == ("POST", "/a%2Fb/../c?x=1", body)
    assert request.server_name == "shop.example"
    assert sorted(request.headers.items()) == [
        ("Accept", "*/*"),
        ("Accept-Encoding", "identity"),
        ("Content-Length", str(size)),
        ("Host", f"shop.example:{receiver.port}"),
        ("User-Agent", "django-webhooks"),
        ("X-Id", "1"),
        ("X-Key", "k"),
    ]


def test_credentials_in_the_url_become_basic_authentication(sender, receiver):
    post(sender, receiver.url(host="user:p%40ss%C3%A3@127.0.0.1"))
    scheme, token = receiver.requests[0].headers["Authorization"].split()
    assert (scheme, b64decode(token).decode()) == ("Basic", "user:p@ssã")
    assert receiver.requests[0].headers["Host"] == f"127.0.0.1:{receiver.port}"


def test_no_header_is_sent_twice(sender, receiver):
    extra = {"accept": "text/plain", "authorization": "Bearer t", "x-signature": "theirs"}
    post(sender, receiver.url(host="u:p@127.0.0.1"), headers={"X-Signature": "ours"}, extra=extra)
    assert receiver.requests[0].headers.get_all("Authorization") == ["Bearer t"]
    assert receiver.requests[0].headers.get_all("X-Signature") == ["ours"]
    assert receiver.requests[0].headers.get_all("Accept") == ["text/plain"]


def test_the_user_agent_the_content_type_and_an_empty_value_are_sent(make_client, receiver):
    headers = {"Content-Type": "application/json", "X-Empty": ""}
    post(make_client(user_agent="Shop/1"), receiver.url(), headers=headers)
    assert {**headers, "User-Agent": "Shop/1"}.items() <= set(receiver.requests[0].headers.items())


def test_sentry_gets_no_secret_or_payload(make_client, receiver, closed_port):
    reports = []
    secret, payload = os.urandom(8).hex(), os.urandom(8).hex()

    class Keep(sentry_sdk.Transport):
        def capture_envelope(self, envelope):
            reports.append(envelope.serialize())

    logs = LoggingIntegration(event_level=logging.ERROR)  # The default before version 3.
    client = sentry_sdk.Client(
        transport=Keep(), integrations=[logs], auto_enabling_integrations=False
    )
    with sentry_sdk.new_scope() as scope, closing(client):
        scope.set_client(client)
        sender = make_client(proxy=f"http://user:{secret}@127.0.0.1:{closed_port}")
        for value in (secret, f"{secret}\n"):
            url, headers = receiver.url(f"/{secret}"), {"X-Signature": value}
            outcome = post(sender, url, headers=headers, body=payload.encode())
            assert outcome.reason == Reason.OUR_FAULT
    assert "ValueError" in str(reports)
    assert secret not in str(reports)
    assert payload not in str(reports)


def test_a_target_shows_no_secret():
    target = Target("https://user:hunter2@shop.example/hunter2?key=hunter2", {"X-Key": "hunter2"})
    assert "hunter2" not in repr(target)


@pytest.mark.parametrize("url", ["http://u:pw@shop.example/", "https://shop.example/a\r\nb"])
def test_a_target_refuses_an_unclean_url(url):
    with pytest.raises(ValueError, match=r"^The URL is not in the form"):
        Target(url)


@pytest.mark.parametrize("value", ["a\r\nX-Other: b", "a\nb", "a\0b", "🧀"])
def test_a_header_that_would_break_the_request_sends_nothing(sender, receiver, value):
    assert post(sender, receiver.url(), headers={"X-Id": value}).reason == Reason.OUR_FAULT
    assert receiver.connections == 0


@pytest.mark.parametrize(
    ("typed", "name"),
    [("padaria-são-joão.example", "xn--padaria-so-joo-yhbe.example"), ("legacy_cms",) * 2],
)
def test_one_name_serves_dns_sni_and_host(sender, ca, dns, monkeypatch, typed, name):
    dns[name] = ["127.0.0.1"]
    with monkeypatch.context() as patch:  # trustme would refuse the underscore.
        patch.setattr("idna.encode", lambda text, **options: text.encode())
        receiver = Receiver(ca, names=[name])
    with receiver:
        assert post(sender, clean_url(receiver.url(host=typed), LOOPBACK)).reason == Reason.OK
    assert receiver.requests[0].server_name == name
    assert receiver.requests[0].headers["Host"] == f"{name}:{receiver.port}"


def test_cookies_netrc_and_proxy_variables_play_no_part(
    make_client, receiver, monkeypatch, tmp_path
):
    (tmp_path / "netrc").write_text("default login user password pw")
    receiver.respond = lambda request: Response(headers={"Set-Cookie": "session=1"})
    with Proxy() as proxy:
        monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
        monkeypatch.setenv("https_proxy", proxy.url())
        monkeypatch.setenv("no_proxy", "")
        sender = make_client()
        post(sender, receiver.url())
        post(sender, receiver.url())
    assert proxy.connections == 0
    assert set(receiver.requests[1].headers).isdisjoint({"Cookie", "Authorization"})


class TestGuard:
    @pytest.mark.parametrize("host", ["127.0.0.1", "shop.example"])
    def test_a_private_address_is_never_dialled(self, make_client, receiver, host):
        outcome = post(make_client(allowed_networks=()), receiver.url(host=host))
        assert outcome == Outcome(Reason.FORBIDDEN_ADDRESS)
        assert receiver.connections == 0

    def test_a_name_that_turns_private_after_it_was_saved_is_refused(
        self, make_client, receiver, dns
    ):
        url = clean_url(receiver.url(host="new.shops.example"), ())
        dns["new.shops.example"] = ["127.0.0.1"]
        assert post(make_client(allowed_networks=()), url).reason == Reason.FORBIDDEN_ADDRESS
        assert receiver.connections == 0

    def test_the_address_vetted_is_the_address_dialled(self, sender, receiver, dns):
        assert post(sender, receiver.url(host="shop.example")).reason == Reason.OK
        assert dns.lookups == ["shop.example"]

    def test_only_the_permitted_addresses_of_a_name_are_tried(self, make_client, receiver, dns):
        dns["shop.example"] = ["127.0.0.1", "127.0.0.2"]
        sender = make_client(allowed_networks=[ip_network("127.0.0.2")])
        with socket.socket() as closed:
            closed.bind(("127.0.0.2", receiver.port))
            assert post(sender, receiver.url(host="shop.example")).reason == Reason.REFUSED
        assert receiver.connections == 0


class TestConnecting:
    def test_a_closed_port_refuses(self, sender, closed_port):
        assert post(sender, f"https://127.0.0.1:{closed_port}/") == Outcome(Reason.REFUSED)

    def test_a_silent_address_leaves_time_for_the_next(self, sender, receiver, dns):
        dns["shop.example"] = ["127.0.0.2", "127.0.0.1"]
        silent = ("127.0.0.2", receiver.port)
        with socket.create_server(silent, backlog=0), socket.socket() as fills_the_backlog:
            fills_the_backlog.connect(silent)
            assert post(sender, receiver.url(host="shop.example")).reason == Reason.OK
            outcome = sender.post(Target(receiver.url(host="127.0.0.2")), {}, b"", 0.3)
            assert outcome == Outcome(Reason.TIMEOUT, phase=Phase.CONNECTING)

    @pytest.mark.parametrize(
        ("host", "number", "reason"),
        [
            ("127.0.0.1", errno.EHOSTUNREACH, Reason.UNREACHABLE),
            ("127.0.0.1", errno.EADDRNOTAVAIL, Reason.OUR_FAULT),
            ("[::1]", errno.EADDRNOTAVAIL, Reason.UNREACHABLE),
        ],
    )
    def test_a_system_error_is_put_on_the_right_side(
        self, make_client, monkeypatch, closed_port, host, number, reason
    ):
        def fail(*args):
            raise OSError(number, f"Cannot reach {host}")

        sender = make_client(allowed_networks=[*LOOPBACK, ip_network("::1")])
        monkeypatch.setattr(type(sender.loop), "sock_connect", fail)
        outcome = post(sender, f"https://{host}:{closed_port}/")
        assert outcome.reason == reason
        assert host.strip("[]") not in outcome.detail

    @pytest.mark.parametrize("host", ["127.0.0.1", "unknown.example"])
    def test_no_free_file_descriptor_is_our_fault(self, sender, closed_port, host):
        """glibc, unable to open its files, reports that the name does not exist."""
        limits = resource.getrlimit(resource.RLIMIT_NOFILE)
        with ExitStack() as stack:
            stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, limits)
            resource.setrlimit(resource.RLIMIT_NOFILE, (0, limits[1]))
            # On the main thread, the event loop would need sockets of its own, for signals.
            posting = resolver.in_thread(lambda: post(sender, f"https://{host}:{closed_port}/"))
            outcome = posting.result(PATIENT)
        assert outcome.reason == Reason.OUR_FAULT
        assert os.strerror(errno.EMFILE) in outcome.detail

    def test_no_free_thread_is_our_fault_and_passes(self, sender, receiver, monkeypatch):
        def start(thread):
            raise RuntimeError("can't start new thread")

        with monkeypatch.context() as patch:
            patch.setattr(threading.Thread, "start", start)
            assert post(sender, receiver.url(host="shop.example")).reason == Reason.OUR_FAULT
        assert post(sender, receiver.url(host="shop.example")).reason == Reason.OK


class TestDns:
    @pytest.mark.parametrize(
        ("number", "reason"),
        [(socket.EAI_NONAME, Reason.DNS), (socket.EAI_AGAIN, Reason.DNS_TEMPORARY)],
    )
    def test_a_failure_has_its_reason_and_is_not_remembered(
        self, sender, receiver, dns, number, reason
    ):
        dns["shop.example"] = socket.gaierror(number, "Failed")
        assert post(sender, receiver.url(host="shop.example")) == Outcome(reason)
        dns["shop.example"] = ["127.0.0.1"]
        assert post(sender, receiver.url(host="shop.example")).reason == Reason.OK

    def test_hanging_names_take_one_thread_each_and_delay_no_other(self, sender, receiver, dns):
        release = threading.Event()
        names = [f"stuck{number}.shops.example" for number in range(50)]
        for name in names:
            dns[name] = lambda: release.wait(PATIENT) and ["127.0.0.1"]
        for tag, name in enumerate(names * 2):
            sender.start(Target(receiver.url(host=name)), {}, b"", PATIENT, tag)
        sender.start(Target(receiver.url(host="shop.example")), {}, b"", PATIENT, "healthy")
        assert sender.wait(PATIENT) == [("healthy", Outcome(Reason.OK, 200))]
        release.set()
        assert set(finish(sender).values()) == {Outcome(Reason.OK, 200)}
        assert sorted(dns.lookups) == sorted([*names, "shop.example"])

    @pytest.mark.parametrize("hangs", [False, True], ids=["fails", "hangs"])
    @pytest.mark.parametrize(
        ("others", "reason"), [([], Reason.DNS_TEMPORARY), ([resolver.CONTROL_NAME], "our_fault")]
    )
    def test_a_resolver_that_answers_for_no_name_is_our_fault(
        self, sender, receiver, dns, hangs, others, reason
    ):
        release = threading.Event()
        error = socket.gaierror(socket.EAI_AGAIN, "Try again")
        for name in ["shop.example", *others]:
            dns[name] = (lambda: release.wait(PATIENT) and error) if hangs else error
        target = Target(receiver.url(host="shop.example"))
        outcome = sender.post(target, {}, b"", 1 if hangs else PATIENT)
        release.set()
        assert (outcome.reason, outcome.phase) == (reason, Phase.DNS)

    def test_a_resolver_for_inside_names_only_still_answers(self, sender, receiver, dns):
        dns["down.example"] = dns[resolver.CONTROL_NAME] = socket.gaierror(socket.EAI_AGAIN, "")
        post(sender, receiver.url(host="shop.example"))
        assert post(sender, receiver.url(host="down.example")).reason == Reason.DNS_TEMPORARY

    def test_a_name_in_the_cache_outlasts_the_resolver(self, sender, receiver, dns):
        receiver.respond = lambda request: Response(headers={"Connection": "close"})
        post(sender, receiver.url(host="shop.example"))
        for name in ("shop.example", "down.example", resolver.CONTROL_NAME):
            dns[name] = socket.gaierror(socket.EAI_AGAIN, "")
        assert post(sender, receiver.url(host="down.example")).reason == Reason.OUR_FAULT
        assert post(sender, receiver.url(host="shop.example")).reason == Reason.OK

    def test_a_server_that_moved_is_found_by_the_next_attempt(self, sender, receiver, dns):
        dns["shop.example"] = ["127.0.0.2"]
        with socket.socket() as closed:
            closed.bind(("127.0.0.2", receiver.port))
            assert post(sender, receiver.url(host="shop.example")).reason == Reason.REFUSED
        dns["shop.example"] = ["127.0.0.1"]
        assert post(sender, receiver.url(host="shop.example")).reason == Reason.OK

    @pytest.mark.parametrize(("seconds", "lookups"), [(PATIENT, 1), (0, 3)])
    def test_an_answer_is_reused_until_it_expires(
        self, sender, receiver, dns, monkeypatch, seconds, lookups
    ):
        monkeypatch.setattr("django_webhooks.transport.resolver.DNS_SECONDS", seconds)
        receiver.respond = lambda request: Response(headers={"Connection": "close"})
        for _ in range(3):
            assert post(sender, receiver.url(host="shop.example")).reason == Reason.OK
        assert (receiver.connections, len(dns.lookups)) == (3, lookups)


class TestTls:
    def test_an_unknown_authority_is_refused(self, sender):
        with Receiver(trustme.CA()) as stranger:
            assert post(sender, stranger.url()).reason == Reason.CERTIFICATE
        assert stranger.requests == []

    def test_a_private_authority_is_not_trusted_by_default(self, make_client, receiver):
        assert post(make_client(ca_bundle=None), receiver.url()).reason == Reason.CERTIFICATE

    @pytest.mark.parametrize(
        ("certificate", "detail"),
        [
            ({"names": ["other.example"]}, "mismatch"),
            ({"not_after": datetime(2020, 1, 1, tzinfo=UTC)}, "expired"),
        ],
    )
    def test_a_bad_certificate_says_what_is_wrong(self, sender, ca, certificate, detail):
        with Receiver(ca, **certificate) as receiver:
            outcome = post(sender, receiver.url())
        assert outcome.reason == Reason.CERTIFICATE
        assert detail in outcome.detail

    def test_the_trust_store_is_loaded_once(self, make_client, ca, receiver, tmp_path):
        ca.cert_pem.write_to_path(tmp_path / "ca.pem")
        sender = make_client(ca_bundle=str(tmp_path / "ca.pem"))
        assert post(sender, receiver.url()).reason == Reason.OK
        (tmp_path / "ca.pem").unlink()
        assert post(sender, receiver.url(host="shop.example")).reason == Reason.OK

    def test_the_environment_adds_no_authority(self, make_client, ca, receiver, monkeypatch):
        with ca.cert_pem.tempfile() as path:
            monkeypatch.setenv("SSL_CERT_FILE", path)
            monkeypatch.setenv("REQUESTS_CA_BUNDLE", path)
            assert post(make_client(ca_bundle=None), receiver.url()).reason == Reason.CERTIFICATE

    @pytest.mark.parametrize("size", [2, 400_000])
    @pytest.mark.parametrize("version", ["TLSv1_2", "TLSv1_3"])
    def test_wanting_a_client_certificate_has_its_own_reason(self, sender, receiver, version, size):
        receiver.context.maximum_version = ssl.TLSVersion[version]
        receiver.context.verify_mode = ssl.CERT_REQUIRED
        assert post(sender, receiver.url(), body=bytes(size)).reason == Reason.CLIENT_CERTIFICATE

    def test_no_common_cipher_is_a_tls_failure(self, sender, receiver):
        receiver.context.maximum_version = ssl.TLSVersion.TLSv1_2
        receiver.context.set_ciphers("AES128-SHA")  # Of no use with an elliptic-curve key.
        assert post(sender, receiver.url()).reason == Reason.TLS

    @pytest.mark.filterwarnings("ignore:ssl.TLSVersion:DeprecationWarning")
    @pytest.mark.parametrize(("version", "reason"), [("TLSv1_1", "tls"), ("TLSv1_2", "ok")])
    def test_tls_1_2_is_the_oldest_accepted(self, sender, receiver, version, reason):
        receiver.context.set_ciphers("ALL:@SECLEVEL=0")
        receiver.context.minimum_version = ssl.TLSVersion[version]
        receiver.context.maximum_version = ssl.TLSVersion[version]
        assert post(sender, receiver.url()).reason == reason

    def test_plain_http_on_the_port_is_a_tls_failure(self, sender):
        with Plain(drip(b"HTTP/1.1 400 Bad Request\r\n\r\n")) as server:
            assert post(sender, server.url).reason == Reason.TLS


class TestDeadline:
    """Each of these servers would keep the request for ever."""

    @pytest.mark.parametrize("behaviour", [hang(), drip()], ids=["silence", "dripping headers"])
    def test_it_covers_the_response(self, sender, receiver, behaviour):
        receiver.respond = lambda request: behaviour
        outcome = sender.post(Target(receiver.url()), {}, b"", 1)
        assert outcome == Outcome(Reason.TIMEOUT, phase=Phase.WAITING)
        assert receiver.wait_until(lambda: not receiver.open_connections)

    def test_it_still_holds_after_a_callback_has_raised(self, sender, receiver):
        receiver.respond = lambda request: hang()
        sender.send(Target(receiver.url()), {}, b"", time.monotonic() + 0.5, lambda _: 1 / 0)
        sender.start(Target(receiver.url()), {}, b"", 1, "later")
        assert [outcome.reason for _, outcome in sender.wait(PATIENT)] == [Reason.TIMEOUT]

    def test_it_covers_a_dripping_handshake(self, sender):
        with Plain(drip(b"\x16\x03\x03\x3f\xff")) as server:
            outcome = sender.post(Target(server.url), {}, b"", 1)
        assert outcome == Outcome(Reason.TIMEOUT, phase=Phase.TLS)

    def test_it_covers_writing_to_a_server_that_does_not_read(self, sender, receiver):
        def shake_hands_only(sock, stopping):
            with receiver.context.wrap_socket(sock, server_side=True):
                stopping.wait()

        with Plain(shake_hands_only) as server:
            outcome = post(sender, server.url, body=bytes(32 << 20), timeout=0.4)
        assert outcome == Outcome(Reason.TIMEOUT)


def test_an_answer_given_before_the_whole_body_is_read(sender, receiver):
    def refuse_early(sock, stopping):
        with receiver.context.wrap_socket(sock, server_side=True) as tls:
            tls.recv(1)
            tls.sendall(bytes(Response(413)))
            stopping.wait()

    with Plain(refuse_early) as server:
        assert post(sender, server.url, body=bytes(32 << 20)) == Outcome(Reason.HTTP_ERROR, 413)


@pytest.mark.parametrize("pause", [0, 1.3])
def test_a_server_that_answers_first_still_gets_the_whole_body(sender, receiver, pause):
    size, received = 8 << 20, []

    def answer_then_read(sock, stopping):
        with receiver.context.wrap_socket(sock, server_side=True) as tls:
            total = len(tls.recv(1))
            tls.sendall(bytes(Response(200, {"Connection": "close"}, b"ok"))[:-1])
            stopping.wait(0.05)
            tls.sendall(b"k")
            stopping.wait(pause)
            while piece := tls.recv(1 << 16):
                total += len(piece)
            received.append(total)
            sender.wake()

    with Plain(answer_then_read) as server:
        assert post(sender, server.url, body=bytes(size)).reason == Reason.OK
        while not received:
            sender.wait(PATIENT)
    assert received[0] > size


def test_a_profiles_header_in_another_letter_case_is_not_sent_twice(sender, receiver):
    headers = {"content-length": "9", "x-a": "old", "X-A": "%s {0}", "X-%s": "1"}
    post(sender, receiver.url("/%25s"), headers=headers, extra={"X-Key": "100%(X-A)s"})
    (request,) = receiver.requests
    names = "Content-Length", "X-A", "X-%s", "X-Key"
    assert [request.headers.get_all(name) for name in names] == [
        ["2"],
        ["%s {0}"],
        ["1"],
        ["100%(X-A)s"],
    ]
    assert request.path == "/%25s"


def test_each_answer_has_its_own_status_and_excerpt(sender, receiver):
    answers = [(200, "a"), (200, "a"), (202, "a"), (202, "b"), (500, "b"), (200, "")]
    script, target = iter(answers), Target(receiver.url())
    receiver.respond = lambda _: Response((one := next(script))[0], body=one[1].encode())
    outcomes = [sender.post(target, {}, b"", PATIENT) for _ in answers]
    assert [(outcome.status, outcome.excerpt) for outcome in outcomes] == answers
