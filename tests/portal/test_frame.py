"""The brand, the headers and the catalogue."""

import pytest
from django.urls import reverse

from django_webhooks import access
from tests.panel.support import url


def test_the_hosts_name_logo_and_home_are_shown(owner, configure):
    configure(PORTAL={"NAME": "Acme <b>", "LOGO": "acme/logo.svg", "HOME_URL": "/app/"})
    page = owner.get(url("subscription_changelist")).text
    for shown in ("Acme &lt;b&gt;", 'src="/static/acme/logo.svg"', 'href="/app/"'):
        assert shown in page


def test_one_template_of_the_hosts_changes_every_page(owner, settings, tmp_path):
    base = tmp_path / "django_webhooks" / "portal" / "base.html"
    base.parent.mkdir(parents=True)
    base.write_text(
        '{% extends "django_webhooks/portal/base.html" %}'
        "{% block head %}<link href=acme.css>{% endblock %}{% block brand %}Our mark{% endblock %}"
    )
    settings.TEMPLATES = [{**settings.TEMPLATES[0], "DIRS": [tmp_path]}]
    for name in ("subscription_changelist", "enter"):
        page = owner.get(url(name)).text
        assert "acme.css" in page
        assert "Our mark" in page


@pytest.mark.parametrize(
    ("color", "expected"),
    [("#0A3D91", "#0a3d91; --button-fg: #fff"), ("#fc0", "#ffcc00; --button-fg: #000")],
)
def test_text_on_the_hosts_colour_can_be_read(client, configure, color, expected):
    configure(PORTAL={"COLOR": color})
    assert expected in client.get(url("theme")).text


@pytest.mark.parametrize(
    ("listed", "expected"), [([], "'none'"), (["https://app.example"], "https://app.example")]
)
def test_every_answer_names_who_may_frame_it(owner, paths, configure, listed, expected):
    configure(PORTAL={"FRAME_ANCESTORS": listed})
    for path in [*paths, url("enter"), url("catalog"), url("guide", "standard")]:
        response = owner.get(path)
        policy = response["Content-Security-Policy"]
        assert policy.endswith(f"; frame-ancestors {expected}")
        assert policy.count("frame-ancestors") == 1
        assert "unsafe" not in policy or path == url("guide", "standard")
        assert "X-Frame-Options" not in response
        assert "no-store" in response["Cache-Control"]


def test_static_files_on_another_host_are_allowed(owner, settings):
    settings.STATIC_URL = "https://cdn.example/static/"
    policy = owner.get(url("subscription_changelist"))["Content-Security-Policy"]
    assert "style-src 'self' https://cdn.example;" in policy


def test_the_session_cookie_reaches_a_frame_on_another_site(client, db, configure):
    configure(PORTAL={"FRAME_ANCESTORS": ["https://app.example"]})
    token = access.portal_url("store").partition("#")[2]
    cookie = client.post(url("enter"), {"token": token}, secure=True).cookies.output()
    assert "SameSite=None; Partitioned; Secure" in cookie


def only_typedit(tenant):
    return ["typedit"]


def test_the_catalogue_has_the_tenants_events_and_guides(owner, configure):
    configure(PROFILES_FOR_TENANT=f"{__name__}.only_typedit")
    assert url("catalog") in owner.get(url("subscription_changelist")).text
    page = owner.get(url("catalog")).text
    assert "article.published" in page
    assert "CREATED" not in page
    assert "X-Typedit-Signature" in owner.get(url("guide", "typedit")).text
    assert owner.get(url("guide", "meupedido")).status_code == 404


def test_only_the_portals_guide_leads_back_to_the_catalogue(owner):
    back = f'<a href="{url("catalog")}"><span aria-hidden="true">&larr;</span> '
    guide = url("guide", "standard")
    assert f"{back}Event catalogue" in owner.get(guide).text
    assert f"{back}Catálogo de eventos" in owner.get(f"{guide}?lang=pt-br").text
    assert back not in owner.get(reverse("django_webhooks_catalog:page", args=["standard"])).text
