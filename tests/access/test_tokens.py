from datetime import timedelta

import pytest
from django.core.exceptions import ImproperlyConfigured, PermissionDenied, ValidationError

from django_webhooks import access
from django_webhooks.access import verbs
from django_webhooks.models import ApiKey, AuditEntry, Membership, PortalLink, clock
from tests.access.conftest import actor_of
from tests.shop.models import Store
from tests.support.later import later
from tests.support.threads import together

pytestmark = [pytest.mark.django_db, pytest.mark.urls("tests.panel.urls")]


def link(*args, **options):
    return access.portal_url(*args, **options).partition("#")[2]


def stored():
    return str([list(model.objects.values()) for model in (ApiKey, PortalLink, AuditEntry)])


def test_a_key_acts_in_one_tenant_with_one_role_and_is_stored_hashed(subscription):
    made = access.create_api_key(Store.objects.create(name="Centro"), "Viewer", " ERP ")
    actor = access.key_actor(f" {made.secret}\n")
    assert (actor.name, [str(tenant) for tenant in actor.tenants()]) == ("ERP", ["Centro"])
    assert actor.can("view_delivery")
    assert not actor.can("change_subscription")
    assert not actor.subscriptions(None).exists()
    assert made.secret[4:-4] not in stored() + repr(made)


def test_a_key_stops_when_it_expires_or_is_revoked():
    made = access.create_api_key("store", expires=timedelta(hours=1))
    with later(minutes=61):
        assert access.key_actor(made.secret) is None
    assert access.key_actor(made.secret)
    access.revoke_api_key(made.key)
    assert access.key_actor(made.secret) is None


def test_the_last_use_is_written_at_most_once_a_minute(django_assert_num_queries):
    made = access.create_api_key("store")
    assert made.key.last_used_at is None
    access.key_actor(made.secret)
    first = ApiKey.objects.get().last_used_at
    with django_assert_num_queries(1):
        access.key_actor(made.secret)
    with later(minutes=2):
        access.key_actor(made.secret)
    assert ApiKey.objects.get().last_used_at > first + timedelta(minutes=1)


def test_only_an_owner_of_that_tenant_makes_and_revokes_keys_and_links(user):
    own, managed = access.grant(user, "own", "owner"), access.grant(user, "managed")
    actor = actor_of(user)
    for create in (verbs.create_api_key, verbs.create_portal_link):
        create(actor, own, "owner")
        with pytest.raises(PermissionDenied):
            create(actor, managed, "viewer")
    with pytest.raises(PermissionDenied):
        verbs.revoke_api_key(actor, access.create_api_key(managed).key)
    assert [key.tenant for key in actor.api_keys()] == [own]


def test_a_key_gets_no_permission_that_its_maker_lacks(user):
    tenant = access.grant(user, "store", "owner")
    Membership.objects.update(kept_permissions=access.ROLES["viewer"])
    verbs.create_api_key(actor_of(user), tenant, "viewer")
    with pytest.raises(ValidationError, match="more than you may"):
        verbs.create_api_key(actor_of(user), tenant, "manager")


def test_what_a_key_makes_does_not_outlast_it():
    parent = access.create_api_key("store", "owner", expires=timedelta(hours=1))
    actor, tenant = access.key_actor(parent.secret), parent.key.tenant
    child = verbs.create_api_key(actor, tenant, "owner")
    session = access.open_portal_link(verbs.create_portal_link(actor, tenant).url.partition("#")[2])
    assert child.key.expires_at == session.expires_at == parent.key.expires_at


def test_all_bad_values_are_named_at_once():
    with pytest.raises(ValidationError) as refusal:
        access.create_api_key("store", "root", "x" * 101, clock.now())
    assert refusal.value.message_dict.keys() == {"role", "name", "expires"}
    assert stored() == "[[], [], []]"


def test_a_link_opens_once_and_gives_a_session_for_its_tenant(configure):
    configure(BASE_URL="https://app.example")
    url, _, token = access.portal_url("store", "viewer", "Ana").partition("#")
    assert url == "https://app.example/portal/enter/"
    assert access.session_actor(token) is None
    session = access.open_portal_link(token)
    assert access.open_portal_link(token) is access.open_portal_link(session.secret) is None
    actor = access.session_actor(session.secret)
    assert (actor.name, actor.role(session.tenant)) == ("Ana", "viewer")
    assert list(actor.tenants()) == [session.tenant]
    assert token not in stored()
    assert session.secret not in stored() + repr(session)


@pytest.mark.django_db(transaction=True)
def test_of_simultaneous_openings_one_wins():
    token = link("store")
    sessions = together(*[lambda: access.open_portal_link(token)] * 4)
    assert sum(session is not None for session in sessions) == 1


@pytest.mark.django_db(transaction=True)
def test_simultaneous_openings_by_one_browser_all_get_the_same_session():
    token = link("store")
    sessions = together(*[lambda: access.open_portal_link(token, "browser")] * 4)
    assert len({session.secret for session in sessions}) == 1
    assert AuditEntry.objects.filter(action="opened_link").count() == 1


def test_a_link_expires_and_its_session_has_a_life_of_its_own():
    unopened, opened = (link("store", expires=timedelta(minutes=5)) for _ in range(2))
    session = access.open_portal_link(opened)
    with later(minutes=6):
        assert access.open_portal_link(unopened) is None
        assert access.session_actor(session.secret)
    with later(hours=8, minutes=1):
        assert access.session_actor(session.secret) is None
        link("store")
    assert PortalLink.objects.count() == 1


def test_revoking_ends_links_and_sessions_by_name_or_all_of_one_tenant():
    ana, bia = (access.open_portal_link(link("store", name=name)) for name in ("Ana", "Bia"))
    unopened, elsewhere = link("store"), link("branch", name="Ana")
    access.revoke_portal_links("store", name="Ana")
    assert access.session_actor(ana.secret) is None
    assert access.session_actor(bia.secret)
    access.revoke_portal_links("store")
    assert access.session_actor(bia.secret) is access.open_portal_link(unopened) is None
    session = access.open_portal_link(elsewhere)
    access.close_portal_session(session.secret)
    assert access.session_actor(session.secret) is None


@pytest.mark.urls("django_webhooks.urls")
def test_a_link_needs_the_portals_routes():
    with pytest.raises(ImproperlyConfigured, match=r"portal\.urls"):
        access.portal_url("store")
