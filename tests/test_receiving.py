import time
from datetime import timedelta

import pytest
from asgiref.sync import async_to_sync
from django.http import HttpResponse
from django.test import AsyncClient, Client
from django.urls import path
from django.utils.asyncio import async_unsafe
from django.views import View
from rest_framework.decorators import api_view, authentication_classes, permission_classes

from django_webhooks.profiles import MeuPedido, Standard, Typedit
from django_webhooks.receiving import verify_webhook
from tests.support.signed import signed

JSON = "application/json"
urlpatterns = []


def echo(request, **kwargs):
    return HttpResponse(request.body)


async def async_echo(request, **kwargs):
    return HttpResponse(request.body)


class AsyncEcho(View):
    async def post(self, request, **kwargs):
        return HttpResponse(request.body)


@api_view(["POST"])
@authentication_classes([])
@permission_classes([])
def drf_echo(request, **kwargs):
    assert request.data
    return HttpResponse(request.body)


@pytest.fixture(params=[echo, async_echo, AsyncEcho.as_view(), drf_echo])
def serve(request, settings):
    settings.ROOT_URLCONF = __name__
    settings.MIDDLEWARE = [
        "django.contrib.sessions.middleware.SessionMiddleware",
        "django.middleware.csrf.CsrfViewMiddleware",
        "django.contrib.auth.middleware.AuthenticationMiddleware",
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
    ]

    def serve(profile, **options):
        urlpatterns[:] = [path("<store>/", verify_webhook(profile, **options)(request.param))]

    return serve


def post(body, headers, url="/bakery/", **extra):
    client = Client(enforce_csrf_checks=True)
    return client.generic("POST", url, body, JSON, headers=headers, **extra)


@pytest.mark.parametrize("profile", [Standard(), Typedit(), MeuPedido()])
def test_only_a_signed_request_reaches_the_view(serve, profile):
    secret = profile.new_secret()
    serve(profile, secret=secret)
    body, headers = signed(profile, secret)
    assert post(body, headers).content == body
    assert post(body + b" ", headers).status_code == 401
    assert post(b"\xff", {profile.signature_header: "ã,=,"}).status_code == 401
    assert Client().get("/bakery/").status_code == 401


def test_it_works_under_asgi(serve):
    serve(Typedit(), secret="secret")
    body, headers = signed(Typedit(), "secret")
    del headers["Content-Type"]
    send = async_to_sync(AsyncClient(enforce_csrf_checks=True).post)
    assert send("/bakery/", body, JSON, headers=headers).content == body
    assert send("/bakery/", b"{}", JSON, headers=headers).status_code == 401


def test_a_stale_request_is_refused_and_only_the_log_says_why(serve, caplog):
    stale = signed(Typedit(), "secret", now=int(time.time()) - 400)
    serve(Typedit(), secret="secret")
    assert post(*stale).content == b"Invalid signature."
    assert "too old" in caplog.text


def test_the_tolerance_can_be_widened(serve):
    serve(Typedit(), secret="secret", tolerance=timedelta(hours=1))
    assert post(*signed(Typedit(), "secret", now=int(time.time()) - 400)).status_code == 200


def test_any_of_several_secrets_verifies(serve):
    serve(Typedit(), secret=["new", "", None, "old"])
    statuses = [post(*signed(Typedit(), key)).status_code for key in ("new", "old", "", "n")]
    assert statuses == [200, 200, 401, 401]


@pytest.mark.parametrize("empty", ["", None, [], lambda request, store: ""])
def test_an_empty_secret_never_verifies(serve, empty):
    serve(Typedit(), secret=empty)
    assert post(*signed(Typedit(), "")).status_code == 401


@async_unsafe  # as the ORM is
def secret_of(request, store):
    return {"bakery": "secret"}.get(store)


async def async_secret_of(request, store):
    return {"bakery": ["secret"]}.get(store)


@pytest.mark.parametrize("look_up", [secret_of, async_secret_of])
def test_the_secret_can_depend_on_the_url(serve, look_up):
    serve(Typedit(), secret=look_up)
    assert post(*signed(Typedit(), "secret")).status_code == 200
    assert post(*signed(Typedit(), "secret"), url="/butcher/").status_code == 401


def test_a_body_that_cannot_be_read_is_refused(serve, settings):
    serve(Typedit(), secret="secret")
    assert post(*signed(Typedit(), "secret"), CONTENT_LENGTH="many").status_code == 401
    settings.DATA_UPLOAD_MAX_MEMORY_SIZE = 10
    assert post(*signed(Typedit(), "secret")).status_code == 401


@pytest.mark.parametrize(
    ("profile", "options", "complaint"),
    [
        (Typedit, {"secret": "secret"}, "profile instance"),
        (Typedit(), {"secret": b"secret"}, "secret must be a string"),
        (Typedit(), {"secret": "secret", "tolerance": 300}, "must be a timedelta"),
    ],
)
def test_a_misuse_fails_where_the_view_is_defined(profile, options, complaint):
    with pytest.raises(TypeError, match=complaint):
        verify_webhook(profile, **options)
