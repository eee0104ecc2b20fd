import pytest
from pytest_django.asserts import assertInHTML

from django_webhooks import access, subscriptions, tenants
from django_webhooks.access import verbs
from django_webhooks.access.members import memberships_of
from django_webhooks.models import ApiKey, Membership, PortalLink, Secret, Subscription, Tenant
from example_project.restaurant.models import Store
from tests.panel.support import history_of, press, shown_once, submit, url


@pytest.fixture
def tenant(subscription):
    return subscription.tenant


def test_a_superuser_adds_a_member(admin_client, tenant, django_user_model):
    user = django_user_model.objects.create_user("merchant")
    path = url("tenant_change", tenant.pk)
    assert "No user logs in" in submit(admin_client, path, user="nobody").text
    submit(admin_client, path, user=" merchant ", role="viewer")
    user.refresh_from_db()
    assert access.user_actor(user).role(tenant) == "viewer"
    assert not user.is_staff
    assert [who for who, _ in history_of(tenant)] == ["admin"]
    submit(admin_client, path, user="merchant", staff="on")
    user.refresh_from_db()
    assert user.is_staff


def test_a_member_with_permissions_kept_from_a_group_is_marked(admin_client, tenant, owner):
    Membership.objects.update(kept_permissions=["view_delivery"])
    assert "allowed: view_delivery" in admin_client.get(url("tenant_change", tenant.pk)).text


def test_an_inactive_user_is_refused(admin_client, tenant, django_user_model):
    django_user_model.objects.create_user("gone", is_active=False)
    assert "inactive" in submit(admin_client, url("tenant_change", tenant.pk), user="gone").text
    assert not memberships_of(tenant)


def test_roles_are_read_in_portuguese(admin_client, tenant, log_in, settings):
    log_in("viewer")
    settings.LANGUAGE_CODE = "pt-br"
    page = admin_client.get(url("tenant_change", tenant.pk)).text
    assertInHTML("<td>Leitor</td>", page)


def test_a_new_store_can_be_added(admin_client, tenant):
    key = tenants.key_of(Store.objects.create(name="Corner Bakery"))
    assert url("tenant_add") in admin_client.get(url("tenant_changelist")).text
    assert f'value="{key}"' in admin_client.get(url("tenant_add"), {"q": "bakery"}).text
    response = press(admin_client, url("tenant_add"), key=key)
    assert response.redirect_chain == [(url("tenant_change", Tenant.objects.get(key=key).pk), 302)]


def test_tenants_have_their_current_names_told_apart(admin_client, subscribe):
    stores = [Store.objects.create(name=name) for name in ("Old name", "Twin", "Twin")]
    for store in stores:
        subscribe(tenant=store)
    Store.objects.filter(name="Old name").update(name="New name")
    page = admin_client.get(url("tenant_changelist"))
    assert "Old name" not in page.text
    assert len({str(row) for row in page.context["rows"]}) == 3
    found = admin_client.get(url("tenant_changelist"), {"q": "new na"}).context["rows"]
    assert [str(row) for row in found] == ["New name"]


@pytest.mark.parametrize("rotate", [{}, {"rotate": "on"}], ids=["keep", "rotate"])
def test_removing_a_member_offers_to_rotate_and_moves_the_warnings(
    admin_client, subscription, log_in, rotate
):
    leaving, _staying = log_in("manager").user, log_in("owner")
    subscriptions.update(subscription, contact_email=leaving.email)
    old = Secret.objects.get().value
    path = url("tenant_remove_member", subscription.tenant_id, leaving.pk)
    page = admin_client.get(path).text
    assert "Webhook secret: Till" in page
    assert "will go to owner@example.com" in page

    response = submit(admin_client, path, **rotate)
    assert not access.user_actor(leaving).tenants()
    assert Subscription.objects.get().contact_email == "owner@example.com"
    now = Secret.objects.get().value
    assert (now != old) == (now in response.text) == bool(rotate)


def the_store(user):
    return {"store": "manager"}


def test_removing_promises_no_loss_of_access_where_the_host_decides(
    admin_client, tenant, log_in, configure
):
    member = log_in("manager").user
    path = url("tenant_remove_member", tenant.pk, member.pk)
    assert "They lose access" in admin_client.get(path).text

    configure(TENANTS_FOR_USER=f"{__name__}.the_store")
    page = admin_client.get(path).text
    submit(admin_client, path)

    assert access.user_actor(member).role(tenant) == "manager"
    assert "They keep their access" in page
    assert "They lose access" not in page


def test_an_owner_makes_and_revokes_an_api_key(owner, tenant):
    path = url("tenant_keys", tenant.pk)
    secret = shown_once(submit(owner, path, name="Zapier", role="viewer", expires=30))["key"]
    assert access.key_actor(secret).role(tenant) == "viewer"
    page, key = owner.get(path).text, ApiKey.objects.get()
    assert (key.role, bool(key.expires_at)) == ("viewer", True)
    assert "just now" in page
    assert secret not in page
    submit(owner, url("tenant_revoke_key", tenant.pk, key.pk))
    assert access.key_actor(secret) is None


def test_an_owner_makes_and_revokes_a_portal_link(owner, tenant):
    path = url("tenant_links", tenant.pk)
    link = shown_once(submit(owner, path, name="Agency"))["link"]
    address, _, token = link.partition("#")
    assert address == "http://testserver/portal/enter/"
    session = access.open_portal_link(token)
    (row,) = owner.get(path).context["rows"]
    submit(owner, url("tenant_revoke_link", tenant.pk, row.pk))
    assert access.session_actor(session.secret) is None


def test_the_audit_log_says_who_did_what(owner, subscription):
    press(owner, url("subscription_pause", subscription.pk))
    submit(owner, url("tenant_keys", subscription.tenant_id), name="Zapier")
    own = owner.get(url("subscription_history", subscription.pk)).text
    whole = owner.get(url("tenant_history", subscription.tenant_id)).text
    assert "Paused sending." in own
    assert "Zapier" not in own
    assert all(words in whole for words in ("store-owner", "Paused sending.", "Zapier"))


def test_lists_name_each_maker_and_the_dialog_names_what_will_go(owner, tenant):
    link = verbs.create_portal_link(access.user_actor(owner.user), tenant, "owner", "Agency")
    session = access.open_portal_link(link.url.partition("#")[2])
    erp = verbs.create_api_key(access.session_actor(session.secret), tenant, "owner", "ERP <b>")
    verbs.create_portal_link(access.key_actor(erp.secret), tenant, name="Intern")
    access.create_api_key(tenant, name="Backend")
    access.close_portal_session(session.secret)

    keys = owner.get(url("tenant_keys", tenant.pk)).text
    assertInHTML('<td data-label="Made by">Agency <small>Portal link</small></td>', keys)
    assertInHTML('<td data-label="Made by">The site</td>', keys)
    links = owner.get(url("tenant_links", tenant.pk)).text
    assertInHTML('<td data-label="Made by">store-owner</td>', links)
    assertInHTML('<td data-label="Made by">ERP &lt;b&gt; <small>API key</small></td>', links)
    assert "What was made through it remains" in links

    path = url("tenant_revoke_link", tenant.pk, link.link.pk)
    dialog = owner.get(path).text
    assert "API key: ERP &lt;b&gt;" in dialog
    assert "Portal link: Intern" in dialog
    assert "Backend" not in dialog
    press(owner, path)
    assert [key.name for key in ApiKey.objects.all()] == ["Backend"]
    assert not PortalLink.objects.exists()


def test_the_list_shows_what_a_link_holds_now(admin_client, owner, tenant):
    verbs.create_portal_link(access.user_actor(owner.user), tenant, "owner")
    path = url("tenant_links", tenant.pk)
    access.grant(owner.user, tenant, "viewer")
    page = admin_client.get(path).text
    assertInHTML("<td>Viewer</td>", page)
    assert "Limited to what its maker may do now" in page
    owner.user.is_active = False
    owner.user.save()
    assert "Its maker has lost access" in admin_client.get(path).text
