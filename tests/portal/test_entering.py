"""The two ways in: a link, and the host's own login."""

import subprocess
import sys
from datetime import timedelta

import pytest
import time_machine
from django.test import Client

from django_webhooks import access
from django_webhooks.models import Endpoint, Subscription
from django_webhooks.portal import mount as portal_mount
from tests.panel.support import fields_of, history_of, submit, url


@pytest.fixture
def browser():
    return Client(enforce_csrf_checks=True)


def enter(client, link, **headers):
    path, _, token = link.partition("#")
    return client.post(path, {"token": token}, headers=headers, follow=True)


def test_a_link_works_once_and_is_not_spent_by_a_get(browser, subscription):
    link = access.portal_url("store")
    assert Client().get(link).status_code == Client().head(link).status_code == 200
    assert "Till" in enter(browser, link).text
    second = enter(Client(), link)
    assert second.status_code == 403
    assert "no longer works" in second.text


def test_a_links_session_is_for_one_tenant_and_is_no_login(browser, subscription, subscribe):
    rival = subscribe(tenant="rival").subscription
    enter(browser, access.portal_url("store", role="owner"))
    assert browser.get(url("subscription_change", rival.pk)).status_code == 404
    assert browser.get(url("switch", rival.tenant_id)).status_code == 404
    assert browser.get("/admin/").status_code == 302
    assert browser.get("/webhooks/subscriptions/").status_code in (401, 403)
    cookie = browser.cookies[portal_mount.SESSION_COOKIE]
    assert (cookie["path"], cookie["httponly"], cookie["samesite"]) == ("/portal/", True, "Lax")


def test_a_links_session_needs_its_own_form_token(browser, subscription):
    other = Client()
    enter(other, access.portal_url("store"))
    enter(browser, access.portal_url("store", name="Agency"))
    page, button = (url(f"subscription_{name}", subscription.pk) for name in ("change", "pause"))
    for forged in ({}, fields_of(other.get(page))):
        assert browser.post(button, forged).status_code == 403
    assert not Endpoint.objects.get().paused_at
    assert "Paused." in browser.post(button, fields_of(browser.get(page)), follow=True).text
    assert history_of(subscription) == [("Agency", "Paused sending.")]


def test_a_member_needs_djangos_csrf_token(browser, owner, subscription):
    browser.force_login(owner.user)
    button = url("subscription_pause", subscription.pk)
    assert browser.post(button).status_code == 403
    form = fields_of(browser.get(url("subscription_change", subscription.pk)))
    assert browser.post(button, form).status_code == 302


def test_another_site_cannot_post_a_link(browser, subscription):
    link = access.portal_url("store")
    assert enter(browser, link, sec_fetch_site="cross-site").status_code == 403
    assert enter(browser, link, sec_fetch_site="same-origin").status_code == 200


@pytest.mark.parametrize("end", ["revoked", "expired", "signed out"])
def test_a_session_ends(browser, subscription, end):
    form = fields_of(enter(browser, access.portal_url("store")))
    if end == "revoked":
        access.revoke_portal_links("store")
    elif end == "signed out":
        browser.post(url("leave"), form)
    with time_machine.travel(timedelta(days=end == "expired")):
        response = browser.get(url("subscription_changelist"))
    assert response.status_code == 403
    assert "Your session has ended" in response.text


def test_a_member_switches_between_tenants_with_a_role_in_each(owner, subscription, subscribe):
    branch = subscribe(tenant="the branch", description="Counter").subscription
    access.grant(owner.user, "the branch", "viewer", staff=False)
    page = owner.get(url("home"), follow=True)
    assert page.context["rows"] == [subscription]
    assert url("subscription_add") in page.text
    assert url("switch", branch.tenant_id) in page.text

    page = owner.get(url("switch", branch.tenant_id), follow=True)
    assert page.context["rows"] == [branch]
    assert url("subscription_add") not in page.text

    # As the link in a warning email does.
    assert owner.get(url("subscription_change", subscription.pk)).status_code == 200
    assert owner.get(url("subscription_changelist")).context["rows"] == [subscription]


def test_a_form_stays_with_its_tenant_when_another_tab_switches(owner, receiver, ping):
    branch = access.grant(owner.user, "the branch", "manager", staff=False)
    form = fields_of(owner.get(url("subscription_add")))
    owner.get(url("switch", branch.pk))
    owner.post(url("subscription_add"), {**form, "url": receiver.url()})
    assert Subscription.objects.get().tenant.key == "store"


def test_tenants_beyond_the_menu_are_in_a_list(owner, monkeypatch):
    monkeypatch.setattr(portal_mount, "MAX_TENANTS_IN_MENU", 1)
    branch = access.grant(owner.user, "the branch", "viewer", staff=False)
    assert url("tenants") in owner.get(url("subscription_changelist")).text
    assert owner.get(url("tenants"), {"q": "branch"}).context["rows"] == [branch]


def test_the_hosts_login_required_middleware_lets_a_link_in(browser, subscription, settings):
    required = "django.contrib.auth.middleware.LoginRequiredMiddleware"
    settings.MIDDLEWARE = [*settings.MIDDLEWARE, required]
    assert "Till" in enter(browser, access.portal_url("store")).text
    assert browser.get(url("theme")).status_code == 200


def test_the_portal_needs_neither_the_admin_nor_messages(browser, subscription, settings):
    unneeded = ("django.contrib.admin", "django.contrib.messages")
    settings.INSTALLED_APPS = [app for app in settings.INSTALLED_APPS if app not in unneeded]
    settings.MIDDLEWARE = [name for name in settings.MIDDLEWARE if "messages" not in name]
    settings.TEMPLATES = [{"BACKEND": settings.TEMPLATES[0]["BACKEND"], "APP_DIRS": True}]
    enter(browser, access.portal_url("store"))
    saved = submit(browser, url("subscription_edit", subscription.pk), description="Kitchen")
    assert "Subscription saved." in saved.text
    assert "Subscription saved." not in browser.get(url("subscription_changelist")).text


def test_the_portal_does_not_import_our_admin():
    program = """
import sys, django
from django.conf import settings
settings.configure(INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes",
                                   "django_webhooks"], SECRET_KEY="k")
django.setup()
import django_webhooks.portal.urls
sys.exit("django_webhooks.admin" in sys.modules)
"""
    subprocess.run([sys.executable, "-W", "ignore", "-c", program], check=True)
