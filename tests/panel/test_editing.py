import pytest
from django.contrib.auth.models import Permission
from django.utils.html import escape

from django_webhooks import access, subscriptions, tenants
from django_webhooks.models import Endpoint, Secret, Subscription, Tenant, clock
from django_webhooks.panel import editing
from django_webhooks.profiles import Standard
from example_project.restaurant.models import Store
from tests.panel import urls
from tests.panel.support import fields_of, history_of, shown_once, submit, url

pytestmark = pytest.mark.usefixtures("ping")
only_in_the_admin = pytest.mark.parametrize("mount", ["admin"], indirect=True)


def only_typedit(tenant):
    return ["typedit"]


def new_store(user):
    return {"new store": "manager"}


def edit(client, subscription, **changes):
    response = submit(client, url("subscription_edit", subscription.pk), **changes)
    subscription.refresh_from_db()
    return response


def test_a_url_is_all_that_a_new_subscription_needs(owner, receiver):
    submit(owner, url("subscription_add"), url=receiver.url("/hook"))
    made = Subscription.objects.get()
    assert (made.tenant.key, made.url, made.events) == ("store", receiver.url("/hook"), ["*"])
    assert (made.contact_email, made.language) == ("owner@example.com", "en")
    assert history_of(made) == [("store-owner", "Created the subscription.")]


def test_the_controls_are_saved(owner, receiver):
    controls = {"max_in_flight": 2, "rate_limit": 5, "ordered": True, "language": "pt-br"}
    submit(
        owner,
        url("subscription_add"),
        url=receiver.url(),
        headers="X-Key: a:b \r\n\r\nX-Other:c",
        **controls,
    )
    made = Subscription.objects.get()
    assert {name: getattr(made, name) for name in controls} == controls
    assert made.headers == {"X-Key": "a:b", "X-Other": "c"}


def test_the_form_asks_only_where_there_is_a_choice(owner, configure):
    page = owner.get(url("subscription_add"), {"profile": "typedit"})
    assert "mode" not in fields_of(page)
    assert '<select id="tenant"' not in page.text
    assert 'value="article.published"' in page.text
    assert 'value="CREATED"' not in page.text
    assert 'type="radio" name="profile" value="standard"' in page.text
    assert escape(str(Standard().description)) in page.text

    configure(PROFILES={"standard": Standard()})
    page = owner.get(url("subscription_add"))
    assert "mode" in fields_of(page)
    assert 'type="radio" name="profile"' not in page.text


def test_only_the_profiles_on_offer_to_the_tenant_can_be_chosen(owner, receiver, configure):
    configure(PROFILES_FOR_TENANT=f"{__name__}.only_typedit")
    assert 'value="standard"' not in owner.get(url("subscription_add")).text
    submit(owner, url("subscription_add"), url=receiver.url(), profile="standard")
    assert not Subscription.objects.exists()
    submit(owner, url("subscription_add"), url=receiver.url())
    assert Subscription.objects.get().profile == "typedit"


def test_choosing_a_profile_keeps_what_was_typed(owner, receiver):
    typed = {"description": "Till", "url": receiver.url(), "headers": "X-Key: a"}
    page = submit(
        owner, url("subscription_add"), profile="meupedido", events="test.ping", redraw=1, **typed
    )
    assert fields_of(page).items() >= {**typed, "profile": ["meupedido"], "events": ["*"]}.items()
    assert 'value="CREATED"' in page.text
    assert not Subscription.objects.exists()


def test_the_profile_in_use_is_offered_first(owner, subscribe):
    subscribe(tenant="store", profile="meupedido")
    assert fields_of(owner.get(url("subscription_add")))["profile"] == ["meupedido"]


def test_a_tenant_that_the_host_names_gets_its_first_subscription(owner, receiver, configure):
    configure(TENANTS_FOR_USER=f"{__name__}.new_store")
    submit(owner, url("subscription_add"), url=receiver.url())
    assert Subscription.objects.get().tenant.key == "new store"


@only_in_the_admin
def test_a_superuser_starts_with_the_default_tenant(admin_client, receiver):
    submit(admin_client, url("subscription_add"), url=receiver.url())
    assert Subscription.objects.get().tenant.key == tenants.key_of(None)


@only_in_the_admin
def test_among_many_tenants_one_is_searched_for(admin_client, receiver, monkeypatch):
    monkeypatch.setattr(editing, "MANY_TENANTS", 2)
    store = Store.objects.create(name="Corner Bakery")
    Tenant.objects.create(key="rival")
    path = url("subscription_add")
    assert "Choose a tenant" in submit(admin_client, path, url=receiver.url()).text
    found = submit(admin_client, path, tenant_search="bakery", redraw=1)
    assert [str(tenant) for tenant in found.context["tenants"]] == ["Corner Bakery"]
    submit(admin_client, path, url=receiver.url(), tenant=f"={tenants.key_of(store)}")
    assert Subscription.objects.get().tenant.key == tenants.key_of(store)


def test_a_user_without_a_tenant_is_told_so(owner):
    access.revoke(owner.user, "store")
    owner.user.user_permissions.set(Permission.objects.filter(codename__endswith="_subscription"))
    assert "You belong to no tenant" in owner.get(url("subscription_add"), follow=True).text


def test_the_limit_of_subscriptions_holds(owner, subscription, receiver, configure):
    configure(SUBSCRIPTIONS_PER_TENANT=1)
    assert (
        "The limit is 1 subscriptions"
        in submit(owner, url("subscription_add"), url=receiver.url()).text
    )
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
    refused = submit(owner, url("subscription_add"), **{"url": receiver.url(), **changes})
    assert cause in refused.text
    assert not Subscription.objects.exists()
    good = {"url": receiver.url(), "events": "*", "headers": "", "max_in_flight": 1}
    owner.post(url("subscription_add"), {**fields_of(refused), **good})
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
    assert history_of(made) == [("store-owner", "Changed: description.")]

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
    assert made.secret != Secret.objects.get().value == shown_once(response)["secret"]


@pytest.mark.parametrize("profile", ["standard", "meupedido"])
def test_a_polling_subscription_becomes_a_webhook_in_one_go(owner, subscribe, receiver, profile):
    made = subscribe(url=None, mode="POLLING", tenant="store", profile=profile).subscription
    assert "url" in fields_of(owner.get(url("subscription_edit", made.pk)))
    response = edit(owner, made, mode="WEBHOOK", url=receiver.url())
    assert (made.mode, made.url) == ("WEBHOOK", receiver.url())
    assert Secret.objects.get().value in response.text


def test_a_stale_form_saves_only_what_was_changed_in_it(owner, subscription):
    path = url("subscription_edit", subscription.pk)
    stale = fields_of(owner.get(path))
    subscriptions.update(subscription, headers={"X-Key": "a"}, events=["test.ping"], ordered=True)
    owner.post(path, {**stale, "description": "Kitchen"})
    saved = Subscription.objects.get()
    assert (saved.description, saved.headers) == ("Kitchen", {"X-Key": "a"})
    assert (saved.events, saved.ordered) == (["test.ping"], True)


def test_two_changes_of_one_field_are_a_conflict_that_can_be_settled(owner, subscription):
    path = url("subscription_edit", subscription.pk)
    stale = fields_of(owner.get(path))
    subscriptions.update(subscription, description="Counter")
    warned = owner.post(path, {**stale, "description": "Kitchen"})
    assert "Description is now: Counter" in warned.text
    assert Subscription.objects.get().description == "Counter"
    owner.post(path, fields_of(warned))
    assert Subscription.objects.get().description == "Kitchen"


def test_a_renamed_type_is_said_to_match_nothing(owner, subscription):
    Subscription.objects.update(events=["order.old_name"])
    assert "Unknown event" in owner.get(url("subscription_changelist")).text
    assert (
        "No event matches order.old_name"
        in owner.get(url("subscription_change", subscription.pk)).text
    )
    assert "No event has this name" in owner.get(url("subscription_edit", subscription.pk)).text


def test_deleting_asks_first(owner, subscription):
    path = url("subscription_delete", subscription.pk)
    assert "cannot be undone" in owner.get(path).text
    assert Subscription.objects.live().exists()
    submit(owner, path)
    assert not Subscription.objects.live().exists()
    assert history_of(subscription) == [("store-owner", "Deleted the subscription.")]


def test_polling_is_not_offered_by_a_site_that_does_not_serve_it(owner, receiver, settings):
    settings.ROOT_URLCONF = tuple(urls.without_polling)
    add = url("subscription_add")
    assert "mode" not in fields_of(owner.get(add))
    assert "client_secret" not in submit(owner, add, url=receiver.url()).text

    made = Subscription.objects.get()
    Endpoint.objects.update(disabled_at=clock.now(), disabled_reason="gone")
    for page in ("subscription_change", "subscription_clear_queue"):
        assert "fetch them by polling" not in owner.get(url(page, made.pk)).text

    subscriptions.update(made, mode="POLLING")
    assert "mode" in fields_of(owner.get(url("subscription_edit", made.pk)))
