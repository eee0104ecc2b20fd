"""Roles, keys, links and history that the releases stored, after `migrate`."""

from datetime import UTC, datetime

from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User
from django.core.management import call_command

from django_webhooks import access
from django_webhooks.models import AuditEntry, Membership
from tests.access.conftest import rights
from tests.release.conftest import FORMATS, only_format, soon_after_writing

# The operator had taken this permission from the managers' group.
MANAGER = set(access.ROLES["manager"]) - {"delete_subscription"}


def two_stores(user):
    return ["one", "two"]


def hosts_answer(user):
    return FORMATS[2]["known"]["hosts_answers"].get(user.username)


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


@only_format(2)
def test_so_it_is_where_the_host_decides(released, stored, configure):
    configure(TENANTS_FOR_USER=f"{__name__}.hosts_answer")
    call_command("migrate", verbosity=0)
    assert rights_of_all() == stored["known"]["rights_by_host"]


@only_format(2)
def test_keys_links_and_sessions_still_work(upgraded):
    tokens = upgraded["tokens"]
    with soon_after_writing(upgraded):
        assert access.key_actor(tokens["keys"]["boss's key"]).can("manage_access")
        assert access.open_portal_link(tokens["links"]["site's link"])
        assert access.session_actor(tokens["sessions"]["boss's session"]).can("manage_access")
