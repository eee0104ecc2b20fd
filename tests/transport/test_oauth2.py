import json
import subprocess
import sys
import threading
from ipaddress import ip_network
from itertools import count
from urllib.parse import parse_qs

import pytest
from django.core.exceptions import ValidationError

from django_webhooks.transport import Outcome, Reason, Target
from django_webhooks.transport.auth import OAuth2, clean_oauth2
from tests.support.receiver import Receiver, Response, hang
from tests.transport.conftest import LOOPBACK, PATIENT, finish, post

CLIENT = {"client_id": "shop", "client_secret": "s3cret +/:%é"}


def grant(**members):
    return Response(body=json.dumps(members).encode())


@pytest.fixture
def issuer(ca):
    numbers = count(1)
    with Receiver(ca) as issuer:
        issuer.respond = lambda request: grant(access_token=f"token-{next(numbers)}")
        yield issuer


@pytest.fixture
def target(receiver, issuer):
    oauth2 = clean_oauth2({"token_url": issuer.url("/token"), **CLIENT}, LOOPBACK)
    return Target(receiver.url(), {"authorization": "stale"}, auth=OAuth2(oauth2))


def send(sender, target, timeout=PATIENT):
    return sender.post(target, {}, b"{}", timeout)._replace(phase="")


def send_many(sender, target):
    for tag in range(20):
        sender.start(target, {}, b"{}", PATIENT, tag)


def tokens(receiver):
    return [",".join(request.headers.get_all("Authorization")) for request in receiver.requests]


def test_django_oauth_toolkit_grants_a_token_and_accepts_it(sender, ca, tmp_path):
    ca.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(tmp_path / "server.pem")
    command = [sys.executable, "-m", "tests.transport.oauth_server", tmp_path, *CLIENT.values()]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            base = f"https://127.0.0.1:{int(server.stdout.readline())}"

            def send_with(**changes):
                oauth2 = {"token_url": f"{base}/token", **CLIENT, **changes}
                return send(sender, Target(f"{base}/whoami", auth=OAuth2(oauth2)))

            assert post(sender, f"{base}/whoami").status == 403
            assert send_with(scope="write") == Outcome(Reason.OK, 200)
            assert send_with(scope="read").status == 403
            assert send_with(scope="fly").detail == "The token URL answered 400 invalid_scope"
            assert send_with(client_secret="wrong") == Outcome(
                Reason.TOKEN, detail="The token URL answered 401 invalid_client"
            )
        finally:
            server.kill()


def test_waiting_requests_share_one_fetch_that_delays_nobody_else(sender, target, receiver, issuer):
    release = threading.Event()
    issuer.respond = lambda request: release.wait(PATIENT) and grant(access_token="t")
    send_many(sender, target)
    sender.start(Target(receiver.url()), {"Authorization": "other"}, b"", PATIENT, "other")
    assert sender.wait(PATIENT) == [("other", Outcome(Reason.OK, 200))]
    release.set()
    assert set(finish(sender).values()) == {send(sender, target)} == {Outcome(Reason.OK, 200)}
    assert tokens(receiver) == ["other"] + ["Bearer t"] * 21
    assert len(issuer.requests) == 1


def test_a_revoked_token_is_renewed_once_for_all(sender, target, receiver, issuer):
    send(sender, target)
    receiver.respond = lambda request: Response(401 if "token-1" in str(request.headers) else 200)
    send_many(sender, target)
    assert set(finish(sender).values()) == {Outcome(Reason.OK, 200)}
    assert len(issuer.requests) == 2


def test_a_second_401_is_the_outcome_and_keeps_no_token(sender, target, receiver):
    receiver.respond = lambda request: Response(401, body=request.headers["Authorization"].encode())
    assert send(sender, target) == Outcome(Reason.UNAUTHORIZED, 401, "Bearer ***")
    assert tokens(receiver) == ["Bearer token-1", "Bearer token-2"]


@pytest.mark.parametrize(("lifetime", "fetches"), [("3599", 1), (None, 1), (-1, 2)])
def test_a_token_is_kept_for_its_lifetime(sender, target, issuer, lifetime, fetches):
    issuer.respond = lambda request: grant(access_token="t", expires_in=lifetime)
    assert send(sender, target) == send(sender, target) == Outcome(Reason.OK, 200)
    assert len(issuer.requests) == fetches


def test_a_wrong_secret_does_not_get_the_cached_token(sender, target, receiver, issuer):
    send(sender, target)
    guess = {"token_url": issuer.url("/token"), **CLIENT, "client_secret": "guess", "scope": ""}
    send(sender, Target(receiver.url(), auth=OAuth2(guess)))
    assert tokens(receiver) == ["Bearer token-1", "Bearer token-2"]


def test_a_server_that_refuses_basic_gets_the_credentials_in_the_form(sender, target, issuer):
    issuer.respond = lambda request: (
        Response(401) if request.headers["Authorization"] else grant(access_token="t")
    )
    assert send(sender, target).reason == Reason.OK
    form = {name: value for name, (value,) in parse_qs(issuer.requests[1].body.decode()).items()}
    assert form == {"grant_type": "client_credentials", **CLIENT}


@pytest.mark.parametrize(
    "answer",
    [
        Response(410, {"Retry-After": "60"}, b"s3cret"),
        Response(302, {"Location": "//["}),
        Response(body=b"<html>"),
        Response(body=b"[" * 100_000),
        grant(access_token="a\r\nX-Other: b"),
        grant(access_token=5),
        grant(access_token="t", expires_in=1e999),
        hang(),
    ],
)
def test_no_token_is_a_failure_that_says_nothing_of_the_receiver(
    sender, target, receiver, issuer, answer
):
    issuer.respond = lambda request: answer
    outcome = send(sender, target, PATIENT if isinstance(answer, Response) else 1)
    assert outcome._replace(detail="") == Outcome(Reason.TOKEN)
    assert "s3cret" not in outcome.detail
    assert receiver.connections == 0


def test_the_token_url_passes_the_address_guard(make_client, target, issuer):
    outcome = send(make_client(allowed_networks=[ip_network("127.0.0.2")]), target)
    assert outcome == Outcome(Reason.TOKEN, detail=f"Token URL: {Reason.FORBIDDEN_ADDRESS.label}")
    assert issuer.connections == 0


def test_pasted_credentials_are_trimmed():
    pasted = {"token_url": " HTTPS://Shop.example ", "client_id": "a\n", "client_secret": "\ufeffb"}
    assert list(clean_oauth2(pasted, LOOPBACK).values()) == ["https://shop.example/", "a", "b", ""]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"token_url": "http://shop.example/"}, "token_url: The URL must start"),
        ({"token_url": "https://10.0.0.1/"}, "private"),
        ({"token_url": "https://u:p@shop.example/"}, "user and password"),
        ({"client_id": " "}, "client_id must"),
        ({"client_secret": "a\nb"}, "client_secret must"),
        ({"scope": ["a"]}, "scope must"),
        ({"audience": "a"}, "Give token_url"),
    ],
)
def test_bad_credentials_are_refused_by_name(changes, cause):
    with pytest.raises(ValidationError, match=cause):
        clean_oauth2({"token_url": "https://shop.example/", **CLIENT, **changes}, LOOPBACK)
