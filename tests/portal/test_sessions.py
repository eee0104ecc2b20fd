"""A link's session beside the site's own login, and opening a link more than once."""

from copy import deepcopy

import pytest
from django.contrib.sessions.models import Session
from django.test import Client

from django_webhooks import access
from django_webhooks.portal.logins import MARK_COOKIE
from django_webhooks.portal.mount import SESSION_COOKIE
from tests.panel.support import fields_of, url
from tests.portal.test_entering import enter


@pytest.fixture
def maria(django_user_model):
    user = django_user_model.objects.create_user("maria", "maria@example.com", "secret")
    access.grant(user, "branch", "viewer", staff=True)
    return user


@pytest.fixture
def link(db):
    return access.portal_url("store", name="Agency")


def log_in(client):
    assert client.post("/admin/login/?next=/", {"username": "maria", "password": "secret"}).url


def log_out(client):
    client.post("/admin/logout/?next=/")


def acting(client):
    response = client.get(url("subscription_changelist"))
    return response.context["mount"].actor.name if response.status_code == 200 else None


def twin_of(client):
    """The same browser, in a request whose answer it never sees."""
    twin = Client()
    twin.cookies = deepcopy(client.cookies)
    return twin


def test_logging_out_ends_the_session_also_for_a_copy_of_its_cookie(client, maria, link):
    log_in(client)
    enter(client, link)
    assert acting(client) == "Agency"
    secret = client.cookies[SESSION_COOKIE].value
    log_out(client)
    assert access.session_actor(secret, str(maria.pk)) is None
    assert acting(client) is None
    assert enter(client, link).status_code == 403


@pytest.mark.parametrize("was_logged_in", [False, True])
def test_a_later_login_ends_the_session(client, maria, link, was_logged_in):
    if was_logged_in:
        log_in(client)
    enter(client, link)
    log_in(client)
    assert acting(client) == "maria"
    assert not client.cookies[SESSION_COOKIE].value


def test_a_login_and_a_logout_end_it_with_no_visit_to_the_portal_between(client, maria, link):
    enter(client, link)
    log_in(client)
    log_out(client)
    assert acting(client) is None


def test_a_login_that_ends_with_no_signal_ends_it_too(client, maria, link):
    log_in(client)
    enter(client, link)
    Session.objects.all().delete()
    assert acting(client) is None


def test_a_login_in_another_browser_ends_nothing(client, maria, link):
    log_in(client)
    enter(client, link)
    other = Client()
    log_in(other)
    log_out(other)
    assert acting(client) == "Agency"


def test_the_cookie_that_the_whole_site_gets_opens_nothing(client, link):
    enter(client, link)
    assert client.cookies[MARK_COOKIE]["path"] == "/"
    client.cookies[SESSION_COOKIE] = client.cookies[MARK_COOKIE].value
    assert acting(client) is None


def test_a_form_of_the_ended_session_is_not_sent_as_the_user(maria, link, subscription):
    browser = Client(enforce_csrf_checks=True)
    form = fields_of(enter(browser, link))
    access.grant(maria, "store", "owner")
    browser.force_login(maria)
    assert browser.post(url("subscription_pause", subscription.pk), form).status_code == 403


@pytest.mark.parametrize("destination", ["document", "iframe"])
def test_the_page_says_who_is_acting_and_leads_back_to_the_login(client, maria, link, destination):
    log_in(client)
    assert "You are logged in as maria" in client.get(link).text
    page = enter(client, link, sec_fetch_dest=destination)
    assert "Agency · Portal link" in page.text
    assert "through the portal link “Agency”, not as maria" in page.text
    client.post(url("leave"), fields_of(page))
    assert acting(client) == "maria"


def test_a_link_in_the_users_own_name_needs_no_warning(client, maria):
    log_in(client)
    assert "not as maria" not in enter(client, access.portal_url("store", name=maria.email)).text


def test_a_browser_that_lost_the_first_answer_still_gets_in(client, link):
    client.get(link)
    enter(twin_of(client), link)
    assert enter(client, link).status_code == 200
    assert acting(client) == "Agency"


def test_a_link_opens_again_during_its_session_and_only_in_that_browser(client, link):
    form = fields_of(enter(client, link))
    assert enter(client, link).status_code == 200
    other = Client()
    other.get(link)
    assert enter(other, link).status_code == 403
    assert acting(client) == "Agency"
    assert client.post(url("leave"), form).status_code == 302
    assert enter(client, link).status_code == 403


def test_a_second_link_ends_the_session_of_the_first(client, link):
    enter(client, link)
    first = twin_of(client)
    enter(client, access.portal_url("store", name="Second"))
    assert (acting(client), acting(first)) == ("Second", None)
    assert "Return to your open session" in enter(client, link).text


def test_a_link_without_its_token_is_called_incomplete_unless_a_session_is_open(client, link):
    assert "This link is incomplete" in enter(client, url("enter")).text
    enter(client, link)
    assert enter(client, url("enter")).status_code == 200
