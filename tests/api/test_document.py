import re
from pathlib import Path

import pytest
import schemathesis
from django.core.handlers.wsgi import WSGIHandler
from django.core.signals import request_finished, request_started
from django.db import close_old_connections, transaction
from drf_spectacular.drainage import GENERATOR_STATS
from drf_spectacular.settings import spectacular_settings
from drf_spectacular.validation import validate_schema
from hypothesis import HealthCheck, Phase, given, seed, settings
from hypothesis import strategies as st
from jsonschema import validate
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import (
    content_type_conformance,
    response_schema_conformance,
    status_code_conformance,
)

import django_webhooks
from django_webhooks import access
from django_webhooks.api.annotations import Annotations
from django_webhooks.api.document import build
from django_webhooks.models import Attempt, PortalLink, Secret
from django_webhooks.worker import deliver_due
from tests.api.test_access import BODIES, ROUTES

QUICK = settings(
    database=None, deadline=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)
CHECKS = [
    not_a_server_error,
    status_code_conformance,
    content_type_conformance,
    response_schema_conformance,
]


def test_the_document_is_valid_openapi_31_with_no_warnings(api, capsys):
    document = api.get("schema/").json()
    assert capsys.readouterr().err == ""
    assert not GENERATOR_STATS
    assert document["openapi"] == "3.1.0"
    validate_schema(document)
    assert '"nullable"' not in api.get("schema/").text
    assert "[typedit](/docs/typedit/)" in document["info"]["description"]


def test_the_hosts_schema_settings_are_neither_changed_nor_followed(monkeypatch):
    plain, seen, get_tags = build()["paths"], set(), Annotations.get_tags

    def spy(self):
        seen.add((spectacular_settings.OAS_VERSION, spectacular_settings.TITLE))
        return get_tags(self)

    monkeypatch.setattr(Annotations, "get_tags", spy)
    hosts = {
        "TITLE": "The host's",
        "SCHEMA_PATH_PREFIX": "/webhooks",
        "SCHEMA_PATH_PREFIX_TRIM": True,
        "PREPROCESSING_HOOKS": [lambda endpoints: []],
    }
    for name, value in hosts.items():
        monkeypatch.setattr(spectacular_settings, name, value)
    assert build()["paths"] == plain
    assert seen == {("3.0.3", "The host's")}


def test_no_module_imports_drf_spectaculars_internals():
    sources = Path(django_webhooks.__file__).parent.rglob("*.py")
    internals = re.compile(r"drf_spectacular\.(plumbing|drainage)")
    assert [path.name for path in sources if internals.search(path.read_text())] == []


@pytest.mark.parametrize("tenants", [["bakery"], ["bakery", "florist"]])
def test_every_body_has_samples_that_work_and_revoke_no_secret(api, failure, tenants):
    own = failure()
    for tenant in tenants:
        access.grant(api.user, tenant, "owner")
    for path, methods in api.get("schema/").json()["paths"].items():
        for method, described in methods.items():
            # Sending an event takes a subscription's id, which no sample can know.
            is_ours = path.startswith("/webhooks/") and path != "/webhooks/events/{id}/send/"
            if is_ours and "requestBody" in described:
                route = path.removeprefix("/webhooks/").format(id=own.subscription.pk)
                samples = described["requestBody"]["content"]["application/json"]["examples"]
                for sample in samples.values():
                    response = api.call(method.upper(), route, sample["value"])
                    assert response.status_code < 300, (path, response.json())
    assert own.made.secret in [secret.value for secret in Secret.objects.of(own.subscription)]


def test_it_has_every_route_and_polling_where_mounted():
    paths = build()["paths"]
    described = {f"{method.upper()} {path}" for path in paths for method in paths[path]}
    assert described == {
        *(route.replace(" ", " /webhooks/") for route in ROUTES if "schema" not in route),
        "POST /open-delivery/oauth/token",
        "GET /open-delivery/v1/events:polling",
        "POST /open-delivery/v1/events/acknowledgment",
    }
    assert not [path for path in build("django_webhooks.urls")["paths"] if "oauth" in path]


@pytest.mark.parametrize("profile", ["standard", "typedit"])
def test_its_webhooks_describe_what_is_sent(subscribe, receiver, ping, profile):
    subscribe(profile=profile)
    ping.emit({"id": 1})
    deliver_due()
    (request,) = receiver.wait_for(1)
    described = build()["webhooks"][f"test.ping ({profile})"]["post"]
    schema = described["requestBody"]["content"]["application/json"]["schema"]
    validate(request.json(), schema)
    assert set(schema["required"]) == set(request.json())
    assert [header["name"] in request.headers for header in described["parameters"]] == [True] * 3


@pytest.fixture
def _one_connection():
    """Keeps the test's transaction open across requests, as Django's own client does."""
    for signal in (request_started, request_finished):
        signal.disconnect(close_old_connections)
    yield
    for signal in (request_started, request_finished):
        signal.connect(close_old_connections)


@pytest.mark.usefixtures("_one_connection")
def test_generated_requests_meet_no_server_error_and_no_undocumented_answer(api, failure):
    shared, own = failure(profile="typedit"), failure("bakery")
    access.grant(api.user, "bakery", "owner")
    access.portal_url("bakery")
    ids = {
        "api-keys": access.create_api_key("bakery").key.pk,
        "portal-links": PortalLink.objects.get().pk,
        "events": own.event.pk,
        "event-types": own.event.type,
        "deliveries": own.delivery.uuid,
        "attempts": own.attempt.pk,
        "resends": own.resend.pk,
    }
    bodies = {**BODIES, "POST events/{id}/send/": {"subscription": own.subscription.pk}}
    schema = schemathesis.openapi.from_dict(build())
    schema.app = WSGIHandler()
    token = "a" * 32
    cookies = {"sessionid": api.client.cookies["sessionid"].value, "csrftoken": token}
    succeeded = set()

    def call(case, real_id):
        case.headers, case.cookies = {}, {}
        if real_id and case.path_parameters:
            subscription = (shared if "reveal" in case.path else own).subscription
            case.path_parameters = {"id": str(ids.get(case.path.split("/")[2], subscription.pk))}
        with transaction.atomic():
            response = case.call(headers={"X-CSRFToken": token}, cookies=cookies)
            transaction.set_rollback(True)
        case.validate_response(response, checks=CHECKS)
        if response.status_code < 300:
            succeeded.add(case.operation.label.replace("/webhooks/", ""))

    for route in [route for route in ROUTES if "schema" not in route]:
        method, path = route.split()
        operation = schema[f"/webhooks/{path}"][method]
        plain = {"body": bodies[route]} if route in bodies else {}
        call(operation.Case(path_parameters={"id": 0} if "{" in path else {}, **plain), True)
        if operation.body or operation.query or operation.path_parameters:
            modes = schemathesis.GenerationMode
            cases = st.one_of([operation.as_strategy(generation_mode=mode) for mode in modes])
            run = given(cases, st.sampled_from([True, True, False]))(call)
            examples = 25 if operation.body or operation.query else 4
            seed(1)(settings(QUICK, max_examples=examples)(run))()

    assert succeeded == set(ROUTES) - {"GET schema/"}
    assert Attempt.objects.count() == 2
