"""Roles, keys, links and history that the releases stored, after `migrate`."""

import re
from datetime import UTC, datetime

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import Group, Permission, User
from django.core.management import call_command
from django.db import DatabaseError

from django_webhooks import access
from django_webhooks.access.tokens import hash_of
from django_webhooks.models import ApiKey, AuditEntry, Membership, PortalLink
from tests.access.conftest import rights
from tests.release.conftest import FORMATS, only_format, soon_after_writing

# The operator had taken this permission from the managers' group.
MANAGER = set(access.ROLES["manager"]) - {"delete_subscription"}


def two_stores(user):
    return ["one", "two"]


def hosts_answer(user):
    return FORMATS[2]["known"]["hosts_answers"].get(user.username)


def needs_a_later_migration(user):
    raise DatabaseError("no such table: shop_job")


def rights_of_all():
    """In the form in which the writer of format 2 recorded them."""
    found = {}
    for user in User.objects.all():
        actor = access.user_actor(user)
        found[user.username] = {
            tenant.key: [actor.role(tenant), " ".join(sorted(actor.rights[tenant.pk].permissions))]
            for tenant in actor.tenants()
        }
    return found


@only_format(1)
def test_members_keep_their_role_and_the_history_moves_without_its_urls(upgraded):
    assert {(each.user.username, each.role) for each in Membership.objects.all()} == {
        (role, role) for role in access.ROLES
    }
    assert list(rights(User.objects.get(username="manager")).values()) == [MANAGER]

    assert not Group.objects.exists()
    assert not LogEntry.objects.exists()
    first, *others = AuditEntry.objects.order_by("pk")
    assert (first.actor_name, first.via, first.subscription_id) == ("manager", "api", 1)
    assert (first.subject, first.message) == (
        "https://127.0.0.1:28443",
        "Created the subscription.",
    )
    assert first.created_at == datetime(2026, 6, 1, 12, 0, 0, 971952, UTC)
    assert [entry.subscription_id for entry in others] == [2, 3, 1]


@only_format(1)
def test_where_the_host_lists_the_tenants_the_groups_role_still_holds_in_all(released, configure):
    configure(TENANTS_FOR_USER=f"{__name__}.two_stores")
    call_command("migrate", verbosity=0)
    manager = User.objects.get(username="manager")
    assert rights(manager) == {"one": MANAGER, "two": MANAGER}
    access.grant(manager, "two", "viewer")
    assert rights(manager) == {"one": MANAGER, "two": set(access.ROLES["viewer"])}


@only_format(2)
def test_everyone_may_do_exactly_what_the_release_allowed(upgraded):
    assert rights_of_all() == upgraded["rights"]
    # The viewers' group also had a permission of another app.
    [group] = Group.objects.all()
    assert group.name == "Formerly Webhooks viewer"
    assert User.objects.get(username="viewer").get_all_permissions() == {"auth.view_user"}


@only_format(2)
def test_an_edited_owner_and_an_inactive_member_gain_nothing(released):
    owners = Group.objects.get(name="Webhooks owner")
    owners.permissions.remove(Permission.objects.get(codename="reveal_secret"))
    User.objects.filter(username="manager").update(is_active=False)
    call_command("migrate", verbosity=0)
    User.objects.update(is_active=True)
    owner = User.objects.get(username="owner")
    assert rights(owner)["store"] == set(access.ROLES["manager"])
    assert access.user_actor(owner).can("manage_access")
    assert rights(User.objects.get(username="manager")) == {"store": MANAGER}


@only_format(2)
def test_so_it_is_where_the_host_decides(released, stored, configure):
    configure(TENANTS_FOR_USER=f"{__name__}.needs_a_later_migration")
    with pytest.raises(RuntimeError, match=r"shop_job.*apply those first"):
        call_command("migrate", verbosity=0)
    configure(TENANTS_FOR_USER=f"{__name__}.hosts_answer")
    call_command("migrate", verbosity=0)
    assert rights_of_all() == stored["known"]["rights_by_host"]


@only_format(2)
def test_keys_and_links_come_under_the_rules_about_their_makers(released, stored, capsys):
    tokens = stored["known"]["tokens"]

    def working():
        keys = {name for name, secret in tokens["keys"].items() if access.key_actor(secret)}
        links = {name for name, it in tokens["links"].items() if access.open_portal_link(it, "me")}
        sessions = {name for name, it in tokens["sessions"].items() if access.session_actor(it)}
        return keys | links | sessions

    lasting = {"site's key", "site's link", "deleted user's key", "leaver's session's key"}
    reported = {"revoked key's key", "revoked session's key"}
    lasting |= {*reported, "revoked key's key's link"}
    through_the_key = {"boss's key", "key's key", "key's key's link", "signed out session's key"}
    through_the_session = {"boss's session", "session's key"}
    with soon_after_writing(stored["known"]):
        call_command("migrate", verbosity=0)
        assert working() == lasting | through_the_key | through_the_session
        assert set(re.findall(r'The API key "(.+?)"', capsys.readouterr().out)) == reported
        assert PortalLink.objects.get(name="signed out").created_by == "boss's key"

        access.revoke_api_key(ApiKey.objects.get(name="boss's key"))
        assert working() == lasting | through_the_session
        access.revoke(User.objects.get(username="boss"), "kiosk")
        assert working() == lasting | {"session's key"}
        access.revoke_portal_links("kiosk", name="boss's session")
        assert working() == lasting


@only_format(2)
def test_going_back_widens_nobody_and_makes_no_link_a_session(released, stored):
    call_command("migrate", verbosity=0)
    edited = [it.pk for it in Membership.objects.filter(kept_permissions__isnull=False)]
    link = stored["known"]["tokens"]["links"]["site's link"]
    with soon_after_writing(stored["known"]):
        session = access.open_portal_link(link)

    call_command("migrate", "django_webhooks", "0011", verbosity=0)

    members = released.get_model("django_webhooks", "Membership").objects
    assert {it.role for it in members.filter(pk__in=edited)} == {""}
    links = released.get_model("django_webhooks", "PortalLink").objects
    assert links.get(name="site's link").token_hash == hash_of(session.secret)
