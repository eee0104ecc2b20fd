"""`LoginRequiredMiddleware` changes no answer of this app, whose views check access themselves."""

import pytest
from django.contrib.auth.decorators import login_required
from django.urls import URLResolver, get_resolver, include, path

from django_webhooks.catalog.views import page
from django_webhooks.metrics import MetricsView

urlpatterns = [
    path("", include("tests.api.urls")),
    path("metrics", MetricsView.as_view(token="sesame")),
]


class BehindALogin:
    urlpatterns = [path("<str:profile>/", login_required(page))]


@pytest.fixture(autouse=True)
def require_login(settings, db):
    settings.ROOT_URLCONF = __name__
    settings.LOGIN_URL = "/login/"
    settings.MIDDLEWARE = [
        *settings.MIDDLEWARE,
        "django.contrib.auth.middleware.LoginRequiredMiddleware",
    ]


def routes(patterns):
    for each in patterns:
        if isinstance(each, URLResolver):
            yield from routes(each.url_patterns)
        else:
            yield each


def test_every_view_is_exempt():
    found = list(routes(get_resolver().url_patterns))
    assert {"page", "polling", "token", "enter", "schema"} <= {each.name for each in found}
    assert [each for each in found if getattr(each.callback, "login_required", True)] == []


@pytest.mark.parametrize(("token", "status"), [("sesame", 200), ("wrong", 401)])
def test_a_scraper_is_judged_by_its_token(client, token, status):
    response = client.get("/metrics", headers={"Authorization": f"Bearer {token}"})
    assert response.status_code == status


def test_the_integrators_page_stays_public(client):
    assert client.get("/docs/standard/").status_code == 200


def test_the_host_can_still_put_that_page_behind_a_login(client, settings):
    settings.ROOT_URLCONF = BehindALogin
    assert client.get("/standard/").url == "/login/?next=/standard/"
