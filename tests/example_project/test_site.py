import gettext
import os
import re
import subprocess
import sys

import pytest
from django.conf import settings as django_settings
from django.contrib.auth.models import User
from django.contrib.staticfiles import finders

from django_webhooks import registry
from django_webhooks.catalog.fields import fields_of
from django_webhooks.catalog.schemas import data_schema
from django_webhooks.subscriptions.profiles import profiles_for
from example_project import settings as site_settings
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

    client.post(ORDERS, {"action": "mark_confirmed", "_selected_action": [own.pk, order.pk]})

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

    assert "has ended as" in as_user("merchant").post(ORDERS, form, follow=True).text


def test_a_double_click_takes_one_step(webhooks, seeded, as_user):
    form = {"action": "mark_confirmed", "_selected_action": place_order(seeded.store).pk}
    client = as_user("merchant")

    client.post(ORDERS, form)

    assert "is already “Confirmed”" in client.post(ORDERS, form, follow=True).text
    assert [event.type for event in webhooks.emitted()] == ["CREATED", "CONFIRMED"]


def test_an_open_order_cannot_be_deleted_in_the_admin(seeded, as_user):
    own = place_order(seeded.store)
    client = as_user("operator")

    client.post(f"{ORDERS}{own.pk}/delete/", {"post": "yes"})
    client.post(ORDERS, {"action": "delete_selected", "_selected_action": own.pk, "post": "yes"})

    assert Order.objects.filter(pk=own.pk).exists()


def shown_values(page):
    """What a browser would post from this form, untouched."""
    form = page.context["adminform"].form
    values = {name: form[name].value() or "" for name in form.fields}
    hidden = re.findall(r'name="(initial-\w+)"(?: value="([^"]*)")?', page.text)
    return values | dict(hidden)


def test_a_form_opened_before_the_order_ended_is_refused(webhooks, seeded, as_user):
    own = place_order(seeded.store)
    client, url = as_user("merchant"), f"{ORDERS}{own.pk}/change/"
    form = shown_values(client.get(url))
    own.move_to(Status.CONCLUDED)

    assert "has ended as" in client.post(url, {**form, "pickup_area": "2"}).text
    assert [event.type for event in webhooks.emitted()] == ["CREATED", "CONCLUDED"]


def test_a_stale_article_form_does_not_republish(webhooks, seeded, as_user):
    client, url = as_user("editor"), f"{ARTICLES}{seeded.draft.pk}/change/"
    client.post(ARTICLES, {"action": "publish", "_selected_action": seeded.draft.pk})
    form = shown_values(client.get(url))
    client.post(ARTICLES, {"action": "unpublish", "_selected_action": seeded.draft.pk})

    client.post(url, {**form, "title": "Corrected"})

    article = Article.objects.get(pk=seeded.draft.pk)
    assert (article.title, article.published) == ("Corrected", False)
    assert webhooks.emitted()[-1].type == "article.unpublished"


def test_an_article_form_publishes_and_unpublishes_within_its_workspace(webhooks, seeded, as_user):
    client, url = as_user("operator"), f"{ARTICLES}{seeded.draft.pk}/change/"
    rival = Workspace.objects.create(name="Rival")

    for published in ("on", ""):
        form = shown_values(client.get(url))
        client.post(url, {**form, "published": published, "workspace": rival.pk})

    for name in ("article.published", "article.unpublished"):
        webhooks.assert_emitted(name, tenant=seeded.draft.workspace)


def test_the_admin_does_not_call_an_article_masculine(settings, seeded, as_user):
    settings.LANGUAGE_CODE = "pt-br"
    client, url = as_user("editor"), f"{ARTICLES}{seeded.draft.pk}/change/"

    page = client.post(url, shown_values(client.get(url)), follow=True)

    assert "Alterações em matéria" in page.text
    assert "matérias selecionados" not in page.text


def test_the_examples_translations_replace_none_of_the_packages():
    def catalogue(directory):
        with open(directory / "locale/pt_BR/LC_MESSAGES/django.mo", "rb") as file:
            return gettext.GNUTranslations(file)._catalog

    ours = catalogue(django_settings.BASE_DIR)
    theirs = catalogue(django_settings.BASE_DIR.parent / "django_webhooks")

    assert [text for text in ours if text and ours[text] != theirs.get(text, ours[text])] == []


def test_every_field_of_the_newsrooms_events_is_described():
    for type_ in registry.carried_by("typedit"):
        named = [field for field in fields_of(data_schema(type_)) if "*" not in field.parent]
        assert all(field.description for field in named)


def test_it_opens_in_portuguese_unless_the_cookie_says_otherwise(settings, as_user):
    settings.LANGUAGE_CODE = "pt-br"
    client = as_user("merchant")

    assert "Pedidos" in client.get("/admin/", headers={"Accept-Language": "en"}).text
    client.cookies[settings.LANGUAGE_COOKIE_NAME] = "en"
    assert "Orders" in client.get("/admin/").text


def test_a_customer_who_is_not_staff_finds_the_portal_inside_the_site(seeded, client, configure):
    configure(PORTAL=site_settings.WEBHOOKS["PORTAL"])
    login = client.get("/", follow=True).request["PATH_INFO"]

    page = client.post(login, {"username": "customer", "password": "demo"}, follow=True)
    portal = client.get(re.search(r'<iframe src="(.+?)"', page.text)[1], follow=True)

    assert "PDV do balcão" in portal.text
    assert "CMS legado" not in portal.text
    assert portal["Content-Security-Policy"].endswith("frame-ancestors 'self'")
    assert client.get("/admin/").status_code == 302


def test_an_objects_page_links_to_its_own_deliveries(seeded, as_user):
    order, _other = place_order(seeded.store), place_order(seeded.store)
    seeded.draft.published = True
    seeded.draft.save()
    client = as_user("operator")

    for url, row, subject in ((ORDERS, order, order.number), (ARTICLES, seeded.draft, "Feira")):
        page = client.get(f"{url}{row.pk}/change/").text
        deliveries = client.get(re.search(r'href="([^"]+)">See its deliveries', page)[1])
        assert len(deliveries.context["rows"]) == 1
        assert subject in deliveries.text


def test_each_kind_of_tenant_is_offered_only_profiles_that_carry_its_events(seeded, configure):
    configure(**{key: site_settings.WEBHOOKS[key] for key in ("PROFILES", "PROFILES_FOR_TENANT")})

    assert profiles_for(seeded.store) == ["meupedido"]
    assert profiles_for(seeded.draft.workspace)[:3] == ["typedit", "standard", "slack"]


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
        "print(s.DEBUG, s.ALLOWED_HOSTS, 'ALLOWED_NETWORKS' in s.WEBHOOKS,"
        "s.EMAIL_BACKEND.split('.')[-2])"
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

    assert loaded.stdout == "False ['shop.example'] False smtp\n"


@pytest.mark.parametrize(
    ("username", "expected"),
    [("editor", {"typedit"}), ("merchant", {"meupedido"}), ("operator", {"typedit", "meupedido"})],
)
def test_each_demo_login_finds_its_own_subscriptions_in_the_panel(as_user, username, expected):
    page = as_user(username).get("/admin/django_webhooks/subscription/")

    assert {subscription.profile for subscription in page.context["rows"]} == expected
