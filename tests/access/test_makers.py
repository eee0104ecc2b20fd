"""Access ends with its reason."""

from contextlib import suppress
from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied

from django_webhooks import access
from django_webhooks.access import verbs
from django_webhooks.access.actors import SITE
from django_webhooks.models import ApiKey, AuditEntry, PortalLink, Tenant
from tests.access.conftest import LEAVING, actor_of
from tests.shop.models import Store
from tests.support.later import later
from tests.support.threads import together

pytestmark = [pytest.mark.django_db, pytest.mark.urls("tests.panel.urls")]

ROLES_BY_HOST = {}


def hosts_answer(user):
    return ROLES_BY_HOST


@pytest.fixture
def store(user):
    return access.grant(user, "store", "owner")


class Key:
    def __init__(self, maker, tenant, name="", **options):
        made = verbs.create_api_key(maker, tenant, "owner", name, **options)
        self.row = made.key
        self.secret = made.secret

    @property
    def actor(self):
        return access.key_actor(self.secret)

    def revoke(self):
        access.revoke_api_key(self.row)


class Session:
    def __init__(self, maker, tenant, name="", role="owner"):
        made = verbs.create_portal_link(maker, tenant, role, name)
        self.row = made.link
        self.secret = access.open_portal_link(made.url.partition("#")[2]).secret

    @property
    def actor(self):
        return access.session_actor(self.secret)

    def revoke(self):
        verbs.revoke_portal_link(SITE, self.row)


@pytest.mark.parametrize("how", LEAVING)
def test_a_members_links_end_and_their_keys_go_on_however_they_leave(user, store, how):
    unopened = verbs.create_portal_link(actor_of(user), store).url.partition("#")[2]
    session = Session(actor_of(user), store)
    passed_on = Session(session.actor, store)
    key = Key(actor_of(user), store)
    lasting = [key, Key(session.actor, store), Session(key.actor, store), Session(SITE, store)]

    LEAVING[how](user)

    assert access.open_portal_link(unopened) is None
    assert session.actor is passed_on.actor is None
    assert [each.actor.role(store) for each in lasting] == ["owner"] * 4


@pytest.mark.parametrize("how", ["revoke", "remove"])
def test_joining_again_revives_no_link(user, store, how):
    session = Session(actor_of(user), store)
    LEAVING[how](user)
    access.grant(user, store, "owner")
    assert session.actor is None


def test_a_demoted_owners_links_are_demoted_too(user, store):
    session = Session(actor_of(user), store)
    passed_on = Session(session.actor, store)
    viewer = Session(actor_of(user), store, role="viewer")
    access.grant(user, store, "manager")
    for each in (session, passed_on):
        assert each.actor.rights == actor_of(user).rights
        with pytest.raises(PermissionDenied):
            Key(each.actor, store)
    assert viewer.actor.role(store) == "viewer"


def test_a_role_in_another_tenant_keeps_no_link_alive(user, store):
    access.grant(user, "branch", "owner")
    session = Session(actor_of(user), store)
    access.revoke(user, store)
    assert session.actor is None


def test_a_superusers_link_ends_when_they_no_longer_are_one(admin_user, store):
    session = Session(actor_of(admin_user), store)
    assert session.actor.role(store) == "owner"
    admin_user.is_superuser = False
    admin_user.save()
    assert session.actor is None


@pytest.mark.parametrize("kind", ["user", "application"])
def test_links_follow_what_the_host_says_of_their_maker(user, store, configure, monkeypatch, kind):
    configure(TENANTS_FOR_USER=f"{__name__}.hosts_answer")
    if kind == "application":
        user = Store.objects.create(name="An OAuth application")
        user.is_authenticated = True
    monkeypatch.setitem(ROLES_BY_HOST, "store", "owner")
    session = Session(access.user_actor(user), store)
    assert session.actor.role(store) == "owner"
    ROLES_BY_HOST["store"] = "viewer"
    assert session.actor.role(store) == "viewer"
    ROLES_BY_HOST.clear()
    assert session.actor is None


@pytest.mark.parametrize("second", [Key, Session])
@pytest.mark.parametrize("first", [Key, Session])
def test_revoking_takes_all_that_was_made_through_it_and_nothing_else(store, first, second):
    above = Key(SITE, store)
    beside = second(above.actor, store)
    revoked = first(above.actor, store, "first")
    child = second(revoked.actor, store, "child")
    grandchildren = [Key(child.actor, store, "key"), Session(child.actor, store, "link")]

    revoked.revoke()

    assert [each.actor for each in (revoked, child, *grandchildren)] == [None] * 4
    assert above.actor
    assert beside.actor
    logged = AuditEntry.objects.filter(action__startswith="revoked").order_by("pk")
    assert [entry.details["name"] for entry in logged] == ["first", "child", "key", "link"]


@pytest.mark.parametrize("end", ["expiry", "signing out", "the host"])
def test_a_session_that_ends_revokes_nothing_and_breaks_no_chain(store, end):
    root = Key(SITE, store)
    session = Session(root.actor, store, "Agency")
    key = Key(Session(session.actor, store).actor, store)
    if end == "signing out":
        access.close_portal_session(session.secret)
    elif end == "the host":
        access.expire_portal_links(store, name="Agency")
    with later(hours=9 if end == "expiry" else 0):
        access.portal_url(store)  # Purges the links that have ended.
        assert session.actor is None
        assert key.actor
        root.revoke()
        assert key.actor is None


def test_a_link_outlasts_the_session_that_made_it_and_still_follows_the_member(user, store):
    session = Session(actor_of(user), store)
    passed_on = Session(session.actor, store)
    access.close_portal_session(session.secret)
    access.portal_url(store)
    assert passed_on.actor.role(store) == "owner"
    access.grant(user, store, "viewer")
    assert passed_on.actor.role(store) == "viewer"


def test_an_ended_link_can_be_revoked_and_is_purged_once_nothing_stems_from_it(store):
    keys = {name: Key(Session(SITE, store, name).actor, store) for name in ("Ana", "Bia")}
    with later(days=30):
        access.revoke_portal_links(store, name="Ana")
        assert keys["Ana"].actor is None
        assert [link.name for link in SITE.portal_links()] == ["Bia"]
        keys["Bia"].revoke()
        access.portal_url(store, name="New", expires=timedelta(hours=1))
    assert [link.name for link in PortalLink.objects.all()] == ["New"]


@pytest.mark.parametrize("kind", [Key, Session])
def test_a_request_that_began_before_the_revoking_makes_nothing(store, kind):
    revoked = kind(SITE, store)
    actor = revoked.actor
    revoked.revoke()
    for make in (verbs.create_api_key, verbs.create_portal_link):
        with pytest.raises(PermissionDenied):
            make(actor, store)


@pytest.mark.django_db(transaction=True)
def test_nothing_made_during_the_revoking_escapes(store):
    key = Key(SITE, store)
    actor = key.actor

    def make_many():
        with suppress(PermissionDenied):
            for _ in range(10):
                Key(actor, store)

    together(make_many, key.revoke, make_many)
    assert not ApiKey.objects.exists()


def test_access_stays_with_the_tenants_row_when_another_takes_its_key(user, store):
    key = Key(actor_of(user), store)
    session = Session(actor_of(user), store)
    retired = Tenant.objects.get(pk=store.pk)
    retired.key = "retired"
    retired.save()
    successor = Tenant.objects.create(key="store")

    # `store` still has the old key, as in a request that began before the change.
    later_key = Key(key.actor, store)
    access.grant(user, store, "owner")
    for actor in (actor_of(user), key.actor, session.actor, later_key.actor):
        assert list(actor.tenants()) == [retired]
        assert not actor.can("view_subscription", successor)
