import json
import re
from base64 import b64encode
from urllib.parse import urlencode
from uuid import uuid4

import pytest
from django.utils import translation
from django.views.debug import ExceptionReporter

from tests.polling.calls import FORM, JSON, TOKEN, grant, problem


def basic(client_id, client_secret):
    return {"Authorization": "basic " + b64encode(f"{client_id}:{client_secret}".encode()).decode()}


def test_the_answer_is_a_bearer_token_that_no_cache_keeps(client, store):
    response = client.post(TOKEN, urlencode(grant(store)), FORM)
    answer = response.json()
    assert answer.pop("access_token")
    assert answer == {"token_type": "bearer", "expires_in": 3600}
    assert "no-store" in response["Cache-Control"]
    assert response["Pragma"] == "no-cache"


@pytest.mark.parametrize(
    ("encode", "content_type"),
    [
        (urlencode, f"{FORM};charset=UTF-8"),
        (json.dumps, JSON),
        (lambda fields: json.dumps(fields).encode("utf-8-sig"), JSON),
    ],
)
def test_forms_and_json_work_with_a_scope_and_pasted_spaces(client, store, encode, content_type):
    fields = grant(
        store,
        scope="od.all",
        client_id=f" {store.client_id.upper()}",
        client_secret=f"{store.client_secret}\n",
    )
    assert client.post(TOKEN, encode(fields), content_type).status_code == 200


def test_basic_credentials_may_be_percent_encoded(client, store):
    headers = basic(store.client_id.replace("-", "%2D"), store.client_secret)
    response = client.post(TOKEN, "grant_type=client_credentials", FORM, headers=headers)
    assert response.status_code == 200


@pytest.mark.parametrize(
    ("changes", "error", "cause"),
    [
        ({"client_secret": "wrong"}, "invalid_client", "is wrong"),
        ({"client_secret": "\ud800\0"}, "invalid_client", "is wrong"),
        ({"client_id": str(uuid4())}, "invalid_client", "is wrong"),
        ({"client_id": "\0"}, "invalid_client", "is wrong"),
        ({"client_secret": ""}, "invalid_client", "Send client_id"),
        ({"client_id": ["x"]}, "invalid_client", "Send client_id"),
        ({"grant_type": "password"}, "unsupported_grant_type", "grant_type"),
        ({"grant_type": None}, "invalid_request", "grant_type"),
    ],
)
def test_a_refusal_names_its_cause(client, store, changes, error, cause):
    response = client.post(TOKEN, grant(store, **changes), JSON)
    assert cause in problem(response, 401)
    assert response.json()["error"] == error
    assert response["WWW-Authenticate"].startswith("Basic ")


@pytest.mark.parametrize(
    ("body", "content_type"),
    [
        ("{", JSON),
        ("[1]", JSON),
        ("x", "text/plain"),
        ("x", "multipart/form-data"),
        ("a=1", f"{FORM}; charset=latin-1"),
        ("a=1&" * 2000, FORM),
    ],
    ids=["cut short", "array", "text", "no boundary", "latin-1", "many fields"],
)
def test_an_unreadable_body_is_refused(client, body, content_type):
    response = client.post(TOKEN, body, content_type)
    assert problem(response, 401)
    assert response.json()["error"] == "invalid_request"


@pytest.mark.parametrize("header", ["Basic", "Basic é", "Basic /w==", "Basic YQ"])
def test_unreadable_basic_credentials_are_refused(client, header):
    fields = {"grant_type": "client_credentials"}
    assert "Send client_id" in problem(client.post(TOKEN, fields, HTTP_AUTHORIZATION=header), 401)


def test_credentials_in_the_url_are_not_read(client, store):
    assert problem(client.post(TOKEN, query_params=grant(store)), 401)


def test_a_large_body_is_refused(client, store):
    assert "16 KiB" in problem(client.post(TOKEN, grant(store, scope="x" * 20_000)), 413)


def test_failures_are_throttled_but_valid_credentials_always_work(client, store, time_machine):
    def fail(**extra):
        return client.post(TOKEN, grant(store, client_secret="wrong"), **extra)

    time_machine.move_to(2_000_000_000, tick=False)
    assert {fail().status_code for _ in range(20)} == {401}
    throttled = fail(HTTP_X_FORWARDED_FOR="192.0.2.1")
    assert "is wrong" in problem(throttled, 429)
    assert throttled["Retry-After"] == "60"
    assert client.post(TOKEN, grant(store)).status_code == 200
    assert fail(REMOTE_ADDR="192.0.2.2").status_code == 401
    time_machine.shift(61)
    assert fail().status_code == 401


@pytest.mark.parametrize("way", ["form", "json", "basic"])
def test_the_secret_stays_out_of_error_reports(client, store, monkeypatch, way):
    def crash(client_id, client_secret):
        raise RuntimeError("the database is down")

    monkeypatch.setattr("django_webhooks.polling.views.authenticate_client", crash)
    client.raise_request_exception = False
    headers = basic(store.client_id, store.client_secret)
    if way == "basic":
        response = client.post(TOKEN, {"grant_type": "client_credentials"}, headers=headers)
    elif way == "json":
        response = client.post(TOKEN, grant(store), JSON)
    else:
        response = client.post(TOKEN, urlencode(grant(store)), FORM)

    report = ExceptionReporter(response.wsgi_request, *response.exc_info).get_traceback_html()
    assert "the database is down" in report
    assert store.client_secret not in report
    assert headers["Authorization"] not in report


@pytest.mark.parametrize("body", [{}, {"grant_type": "client_credentials"}, "ã{"])
def test_the_description_is_ascii_in_any_language(client, settings, body):
    with translation.override("pt-br"):
        settings.LANGUAGE_CODE = "pt-br"
        refusal = client.post(TOKEN, body, JSON).json()
    assert re.fullmatch(r"[ !#-\[\]-~]+", refusal["error_description"])  # RFC 6749, A.7
    assert refusal["title"] != refusal["error_description"]


def test_a_browser_is_not_made_to_ask_for_a_password(client, store):
    wrong = grant(store, client_secret="wrong")
    response = client.post(TOKEN, wrong, JSON, headers={"Origin": "http://testserver"})
    assert (response.status_code, response["WWW-Authenticate"]) == (401, 'Bearer realm="polling"')
