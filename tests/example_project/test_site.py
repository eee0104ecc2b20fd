import os
import subprocess
import sys

import pytest
from django.conf import settings as django_settings
from django.contrib.auth.models import User
from django.contrib.staticfiles import finders

from django_webhooks import registry
from example_project.demo.seed import place_order, seed
from example_project.newsroom.models import Article, Workspace
from example_project.restaurant.models import Order, Status

ARTICLES = "/admin/newsroom/article/"
ORDERS = "/admin/restaurant/order/"


@pytest.fixture
def seeded(webhooks):
    return seed(newsroom_url="https://example.com/news", restaurant_url="https://example.com/pos")


@pytest.fixture
def as_user(client, seeded):
    def log_in(username):
        client.force_login(User.objects.get(username=username))
        return client

    return log_in


def test_the_editor_publishes_from_the_admin(webhooks, seeded, as_user):
    as_user("editor").post(ARTICLES, {"action": "publish", "_selected_action": seeded.draft.pk})

    assert [request.json()["event"] for request in webhooks.deliver()] == ["article.published"]


def test_the_editor_writes_only_in_their_own_workspace(webhooks, seeded, as_user):
    rival = Workspace.objects.create(name="Rival")
    client = as_user("editor")

    for workspace in (rival, seeded.draft.workspace):
        client.post(f"{ARTICLES}add/", {"workspace": workspace.pk, "title": "New", "published": 1})

    assert Article.objects.get(title="New").workspace == seeded.draft.workspace
    assert webhooks.assert_emitted("article.published").data["author"]["name"] == "editor"
    assert "Rival" not in client.get(f"{ARTICLES}add/").text


def test_the_merchant_sees_and_moves_only_their_own_orders(seeded, as_user, order):
    own = place_order(seeded.store)
    client = as_user("merchant")

    client.post(ORDERS, {"action": "advance", "_selected_action": [own.pk, order.pk]})

    assert dict(Order.objects.values_list("pk", "status")) == {
        own.pk: Status.CONFIRMED,
        order.pk: Status.CREATED,
    }
    assert list(client.get(ORDERS).context["cl"].result_list) == [own]
    assert client.get(ARTICLES).status_code == 403


def test_a_refused_step_is_explained(seeded, as_user):
    own = place_order(seeded.store)
    own.move_to(Status.CONCLUDED)

    form = {"action": "cancel", "_selected_action": own.pk}

    assert "cannot go from" in as_user("merchant").post(ORDERS, form, follow=True).text


def test_it_opens_in_portuguese_unless_the_cookie_says_otherwise(settings, as_user):
    settings.LANGUAGE_CODE = "pt-br"
    client = as_user("merchant")

    assert "Pedidos" in client.get("/admin/", headers={"Accept-Language": "en"}).text
    client.cookies[settings.LANGUAGE_COOKIE_NAME] = "en"
    assert "Orders" in client.get("/admin/").text


def test_the_api_docs_load_nothing_from_elsewhere(client, as_user):
    assert client.get("/docs/api/").status_code == 302

    page = as_user("merchant").get("/docs/api/")

    assert client.get(page.data["schema_url"]).json()["openapi"] == "3.1.0"
    for asset in ("swagger_ui_css", "swagger_ui_bundle", "swagger_ui_standalone", "favicon_href"):
        assert finders.find(page.data[asset].removeprefix(django_settings.STATIC_URL))


def test_each_example_has_the_members_of_its_serializer():
    types = [*registry.carried_by("typedit"), *registry.carried_by("meupedido")]

    assert len(types) == 20
    for type_ in types:
        assert list(type_.example) == list(type_.serializer().fields)


def load_wsgi(**environment):
    program = (
        "import example_project.wsgi; from django.conf import settings as s;"
        "print(s.DEBUG, s.ALLOWED_HOSTS, list(s.WEBHOOKS), s.EMAIL_BACKEND.split('.')[-2])"
    )
    return subprocess.run(
        [sys.executable, "-c", program],
        cwd=django_settings.BASE_DIR.parent,
        env={"PATH": os.environ["PATH"], **environment},
        capture_output=True,
        text=True,
    )


def test_a_production_server_refuses_the_development_settings():
    assert "set DJANGO_SECRET_KEY" in load_wsgi().stderr


def test_production_has_no_development_allowance():
    loaded = load_wsgi(DJANGO_SECRET_KEY="k" * 50, SITE_URL=" https://Shop.example/ ")

    assert loaded.stdout == "False ['shop.example'] ['PROFILES'] smtp\n"


@pytest.mark.parametrize(
    ("username", "expected"),
    [("editor", {"typedit"}), ("merchant", {"meupedido"}), ("operator", {"typedit", "meupedido"})],
)
def test_each_demo_login_finds_its_own_subscriptions_in_the_panel(as_user, username, expected):
    page = as_user(username).get("/admin/django_webhooks/subscription/")

    assert {subscription.profile for subscription in page.context["cl"].result_list} == expected
