import pytest

from django_webhooks import subscriptions, tenants
from django_webhooks.admin import forms
from django_webhooks.models import Endpoint, Secret, Subscription, Tenant, clock
from django_webhooks.profiles import Standard
from tests.admin.support import fields_of, history_of, submit, url

ADD = "/admin/django_webhooks/subscription/add/"


def new_store(user):
    return ["new store"]


def edit(client, subscription, **changes):
    response = submit(client, url("subscription_edit", subscription.pk), **changes)
    subscription.refresh_from_db()
    return response


def test_a_url_is_all_that_a_new_subscription_needs(owner, receiver):
    submit(owner, ADD, url=receiver.url("/hook"))
    made = Subscription.objects.get()
    assert (made.tenant.key, made.url, made.events) == ("store", receiver.url("/hook"), ["*"])
    assert (made.contact_email, made.language) == ("owner@example.com", "en")
    assert history_of(made) == [("store-owner", "Created the subscription.")]


def test_the_controls_are_saved(owner, receiver):
    controls = {"max_in_flight": 2, "rate_limit": 5, "ordered": True, "language": "pt-br"}
    submit(owner, ADD, url=receiver.url(), headers="X-Key: a:b \r\n\r\nX-Other:c", **controls)
    made = Subscription.objects.get()
    assert {name: getattr(made, name) for name in controls} == controls
    assert made.headers == {"X-Key": "a:b", "X-Other": "c"}


def test_the_form_asks_only_where_there_is_a_choice(owner, configure):
    page = owner.get(ADD, {"profile": "typedit"})
    assert not {"tenant", "mode"} & fields_of(page).keys()
    assert 'value="article.published"' in page.text
    assert 'value="CREATED"' not in page.text
    assert "?profile=standard" in page.text

    configure(PROFILES={"standard": Standard()})
    Tenant.objects.create(key="branch").members.add(owner.user)
    page = owner.get(ADD)
    assert {"tenant", "mode"} <= fields_of(page).keys()
    assert "?profile=" not in page.text


def test_the_profile_in_use_is_offered_first(owner, subscribe):
    subscribe(tenant="store", profile="meupedido")
    assert fields_of(owner.get(ADD))["profile"] == "meupedido"


def test_a_tenant_that_the_host_names_gets_its_first_subscription(owner, receiver, configure):
    configure(TENANTS_FOR_USER=f"{__name__}.new_store")
    submit(owner, ADD, url=receiver.url())
    assert Subscription.objects.get().tenant.key == "new store"


def test_a_superuser_starts_with_the_default_tenant(admin_client, receiver):
    submit(admin_client, ADD, url=receiver.url())
    assert Subscription.objects.get().tenant.key == tenants.key_of(None)


def test_among_many_tenants_one_is_named_by_key(admin_client, receiver, monkeypatch):
    monkeypatch.setattr(forms, "MAX_TENANT_CHOICES", 1)
    Tenant.objects.create(key="store")
    assert "None of your tenants" in submit(admin_client, ADD, url=receiver.url(), tenant="x").text
    submit(admin_client, ADD, url=receiver.url(), tenant=" store ")
    assert Subscription.objects.get().tenant.key == "store"


def test_a_user_without_a_tenant_is_told_so(owner):
    owner.user.webhook_tenants.clear()
    assert "You belong to no tenant" in owner.get(ADD, follow=True).text


def test_the_limit_of_subscriptions_holds(owner, subscription, receiver, configure):
    configure(SUBSCRIPTIONS_PER_TENANT=1)
    assert "The limit is 1 subscriptions" in submit(owner, ADD, url=receiver.url()).text
    assert Subscription.objects.count() == 1


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"url": "http://127.0.0.1/"}, "must start with https://"),
        ({"url": ""}, "Enter the URL"),
        ({"events": []}, "Choose at least one event"),
        ({"headers": "X-Key"}, "Write line 1 as Name: value"),
        ({"headers": "X-Key: a\nX-Key: b"}, "Line 2 repeats a header"),
        ({"headers": "Host: elsewhere"}, "reserved"),
        ({"max_in_flight": 101}, "less than or equal to 100"),
    ],
)
def test_bad_input_names_its_cause_and_can_be_corrected(owner, receiver, changes, cause):
    refused = submit(owner, ADD, **{"url": receiver.url(), **changes})
    assert cause in refused.text
    assert not Subscription.objects.exists()
    good = {"url": receiver.url(), "events": "*", "headers": "", "max_in_flight": 1}
    owner.post(ADD, {**fields_of(refused), **good})
    assert Subscription.objects.count() == 1


def test_an_edit_keeps_what_it_does_not_touch(owner, subscribe, receiver):
    address = receiver.url().replace("://", "://user:hunter2@")
    headers = {"X-Key": "topsecret", "X-Other": "b"}
    events = ["article.*", "dossier.completed"]
    options = {"tenant": "store", "profile": "typedit", "events": events, "headers": headers}
    made = subscribe(url=address, **options).subscription
    page = owner.get(url("subscription_edit", made.pk)).text
    assert "hunter2" not in page
    assert "topsecret" not in page

    edit(owner, made, description="CMS")
    assert (made.description, made.url, made.events, made.headers) == (
        "CMS",
        address,
        events,
        headers,
    )
    assert history_of(made) == [("store-owner", "Changed: Description.")]

    edit(owner, made, headers=f"X-Key: {subscriptions.MASK}\nX-New: c")
    assert made.headers == {"X-Key": "topsecret", "X-New": "c"}


def test_headers_do_not_follow_the_url_to_another_server_unseen(owner, subscribe, receiver):
    made = subscribe(tenant="store", headers={"X-Key": "a", "X-Other": "b"}).subscription
    response = edit(owner, made, url=f"https://127.0.0.2:{receiver.port}/")
    assert made.headers == {}
    assert "these headers were removed: X-Key, X-Other" in response.text


def test_only_the_url_form_rotates_a_meupedido_secret(owner, subscribe, receiver):
    made = subscribe(tenant="store", profile="meupedido")
    subscription, before = made.subscription, made.subscription.url
    edit(owner, subscription, description="Till", mode="BOTH", url=receiver.url("/other"))
    assert (subscription.mode, subscription.url) == ("BOTH", before)
    assert Secret.objects.get().value == made.secret

    path = url("subscription_url", subscription.pk)
    assert "Saving the URL creates a new secret" in owner.get(path).text
    response = submit(owner, path)
    assert made.secret != Secret.objects.get().value == response.context["secret"]


def test_the_first_url_of_a_polling_subscription_shows_its_secret(owner, subscribe, receiver):
    made = subscribe(url=None, mode="POLLING", tenant="store").subscription
    response = edit(owner, made, mode="BOTH", url=receiver.url())
    assert Secret.objects.get().value in response.text


def test_deleting_asks_first(owner, subscription):
    path = url("subscription_delete", subscription.pk)
    assert "cannot be undone" in owner.get(path).text
    assert Subscription.objects.live().exists()
    submit(owner, path)
    assert not Subscription.objects.live().exists()
    assert history_of(subscription) == [("store-owner", "Deleted the subscription.")]


def test_polling_is_not_offered_by_a_site_that_does_not_serve_it(owner, receiver, settings):
    settings.ROOT_URLCONF = "tests.admin.other_site"
    add = "/partners/django_webhooks/subscription/add/"
    assert "mode" not in fields_of(owner.get(add))
    assert "client_secret" not in submit(owner, add, url=receiver.url()).text

    made = Subscription.objects.get()
    Endpoint.objects.update(disabled_at=clock.now(), disabled_reason="gone")
    pages = f"/partners/django_webhooks/subscription/{made.pk}"
    for page in ("change", "clear-queue"):
        assert "fetch them by polling" not in owner.get(f"{pages}/{page}/").text

    subscriptions.update(made, mode="POLLING")
    assert "mode" in fields_of(owner.get(f"{pages}/edit/"))
