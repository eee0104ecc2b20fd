import gc
import ssl
import time
from contextlib import nullcontext, suppress
from datetime import UTC, datetime
from weakref import WeakSet

import pytest
import trustme
from cryptography.hazmat.primitives import serialization
from django.core.exceptions import ValidationError

from django_webhooks.transport import Reason, Target, tls
from django_webhooks.transport.auth import (
    ClientCertificate,
    OAuth2,
    certificates,
    clean_client_certificate,
)
from tests.support.proxy import Proxy
from tests.support.receiver import Receiver, Response
from tests.transport.conftest import PATIENT, finish

PAST = datetime(2020, 1, 1, tzinfo=UTC)


def certificate(pem):
    return pem and ClientCertificate(pem)


def pem(ca, name="a", **options):
    issued = ca.issue_cert(f"{name}.example", common_name=name, **options)
    return issued.private_key_and_cert_chain_pem.bytes().decode()


@pytest.fixture(params=["TLSv1_2", "TLSv1_3"])
def receiver(receiver, ca, request):
    receiver.context.maximum_version = ssl.TLSVersion[request.param]
    receiver.context.verify_mode = ssl.CERT_OPTIONAL
    ca.configure_trust(receiver.context)
    return receiver


@pytest.mark.parametrize("proxied", [False, True], ids=["direct", "proxied"])
@pytest.mark.parametrize("connection", ["keep-alive", "close"])
def test_tenants_on_one_host_share_no_connection_or_session(
    make_client, receiver, ca, connection, proxied
):
    reuses = []

    def name_the_caller(sock, stopping):
        subject = dict(part[0] for part in (sock.getpeercert() or {}).get("subject", ()))
        reuses.append(sock.session_reused)
        name = subject.get("commonName", "nobody").encode()
        sock.sendall(bytes(Response(200, {"Connection": connection}, name)))
        if connection == "close":
            sock.unwrap()  # Or the server would forget a TLS 1.2 session.
        return connection != "close"

    receiver.respond = lambda request: name_the_caller
    intermediate = ca.create_child_ca()
    pems = {name: clean_client_certificate(pem(intermediate, name))[0] for name in "ab"}
    with Proxy() if proxied else nullcontext() as proxy:
        sender = make_client(proxy=proxy and proxy.url())
        for name in ["a", "nobody", "b"] * 3:
            target = Target(receiver.url(), client_certificate=certificate(pems.get(name)))
            assert sender.post(target, {}, b"", PATIENT).excerpt == name
        # Without any reuse, the test would prove nothing.
        if connection == "close":
            assert any(reuses)
        else:
            assert receiver.connections == 3
        for tag in enumerate(["a", "nobody", "b"] * 5):
            target = Target(receiver.url(), client_certificate=certificate(pems.get(tag[1])))
            sender.start(target, {}, b"", PATIENT, tag)
        assert all(outcome.excerpt == name for (_, name), outcome in finish(sender).items())


@pytest.mark.parametrize("detail", ["certificate expired", "unknown ca"])
def test_a_certificate_that_the_server_refuses_says_why(sender, receiver, ca, detail):
    bad = pem(trustme.CA()) if detail == "unknown ca" else pem(ca, not_after=PAST)
    outcome = sender.post(
        Target(receiver.url(), client_certificate=certificate(bad)), {}, b"", PATIENT
    )
    assert outcome.reason == Reason.CLIENT_CERTIFICATE
    assert outcome.detail in (detail, "")  # A reset can overtake the alert of TLS 1.3.


def test_the_token_url_is_shown_the_certificate_too(sender, receiver, ca):
    receiver.context.verify_mode = ssl.CERT_REQUIRED
    receiver.respond = lambda request: Response(body=b'{"access_token": "t"}')
    oauth2 = {"token_url": receiver.url("/token"), "client_id": "a", "client_secret": "b"}
    target = Target(receiver.url(), auth=OAuth2(oauth2), client_certificate=certificate(pem(ca)))
    assert sender.post(target, {}, b"", PATIENT).reason == Reason.OK


def test_requests_share_one_load_of_a_certificate_unless_it_fails(
    sender, receiver, ca, monkeypatch
):
    loads, load = [], tls.new_context

    def fail_once(ca_bundle):
        loads.append(ca_bundle)
        time.sleep(0.05)
        return load(ca_bundle if len(loads) > 1 else "/missing")

    monkeypatch.setattr(tls, "new_context", fail_once)
    target = Target(receiver.url(), client_certificate=certificate(pem(ca)))
    assert sender.post(target, {}, b"", PATIENT).reason == Reason.OUR_FAULT
    for tag in range(10):
        sender.start(target, {}, b"", PATIENT, tag)
    assert {outcome.reason for outcome in finish(sender).values()} == {Reason.OK}
    assert len(loads) == 2


def test_a_certificate_is_shown_to_a_server_that_asks_after_the_handshake(sender, ca):
    def ask_and_answer(sock, stopping):
        try:
            sock.verify_client_post_handshake()
        except ssl.SSLError:
            return sock.sendall(bytes(Response(403)))
        sock.do_handshake()  # Sends the question.
        sock.settimeout(0.02)
        while not (sock.getpeercert(binary_form=True) or stopping.is_set()):
            with suppress(TimeoutError, ValueError):
                sock.recv(1)
        return sock.sendall(bytes(Response(200, {"Connection": "close"})))

    with Receiver(ca) as receiver:
        receiver.context.verify_mode = ssl.CERT_REQUIRED
        receiver.context.post_handshake_auth = True
        ca.configure_trust(receiver.context)
        receiver.respond = lambda request: ask_and_answer
        target = Target(receiver.url(), client_certificate=certificate(pem(ca)))
        assert sender.post(target, {}, b"{}", PATIENT).status == 200


@pytest.mark.parametrize("connection", ["keep-alive", "close"])
def test_more_certificates_than_are_kept_take_bounded_memory(
    sender, receiver, ca, monkeypatch, connection
):
    monkeypatch.setattr(certificates, "MAX_CONTEXTS", 3)
    alive = WeakSet()
    load = tls.new_context

    def load_and_watch(ca_bundle):
        context = load(ca_bundle)
        alive.add(context)
        return context

    monkeypatch.setattr(tls, "new_context", load_and_watch)
    receiver.respond = lambda request: Response(200, {"Connection": connection})
    targets = [Target(receiver.url(), client_certificate=certificate(pem(ca))) for _ in range(8)]
    gc.disable()  # A worker's collector seldom reaches its old objects.
    try:
        for target in targets * 3:
            assert sender.post(target, {}, b"", PATIENT).reason == Reason.OK
        receiver.drop_connections()
        give_up = time.monotonic() + 5
        while len(alive) > 3 and time.monotonic() < give_up:
            sender.wait(0.05)
        assert len(alive) == 3
    finally:
        gc.enable()


def test_any_order_and_any_line_ends_give_one_form(ca):
    end = datetime(2999, 1, 1, tzinfo=UTC)
    issued = ca.create_child_ca().issue_cert("a.example", not_after=end)
    key, own, chain = (
        b.bytes().decode() for b in [issued.private_key_pem, *issued.cert_chain_pems]
    )
    pasted = "\ufeff" + f"{chain}Bag Attributes: é\n{key}\n{own}".replace("\n", " \r\n  ")
    cleaned, expiry = clean_client_certificate(pasted)
    assert (cleaned, expiry) == clean_client_certificate(own + chain + key)
    assert cleaned.startswith(own + chain)
    assert expiry == end


def test_a_bad_certificate_is_refused_by_name(ca):
    one, other = ca.issue_cert("a.example"), ca.issue_cert("b.example")
    own, key = one.cert_chain_pems[0].bytes(), one.private_key_pem.bytes()
    locked = serialization.load_pem_private_key(key, None).private_bytes(
        serialization.Encoding.PEM,
        serialization.PrivateFormat.PKCS8,
        serialization.BestAvailableEncryption(b"password"),
    )
    for text, cause in [
        (key, "No valid certificate"),
        (own, "No valid private key"),
        (own + locked, "has a password"),
        (own + other.private_key_pem.bytes(), "not this certificate"),
        (pem(ca, not_after=PAST).encode(), "has expired .*to 2020-01-01"),
        (own * 100, "up to 32 KiB"),
    ]:
        with pytest.raises(ValidationError, match=cause):
            clean_client_certificate(text.decode())
