"""Roles and history that 0.1.0 stored, after `migrate`."""

from datetime import UTC, datetime

import pytest
from django.contrib.admin.models import LogEntry
from django.contrib.auth.models import User

from django_webhooks import access
from django_webhooks.models import AuditEntry, Membership
from tests.access.conftest import rights
from tests.release.conftest import empty_database, upgraded  # noqa: F401

# The operator had taken this permission from the managers' group.
MANAGER = set(access.ROLES["manager"]) - {"delete_subscription"}


def two_stores(user):
    return ["one", "two"]


@pytest.mark.usefixtures("upgraded")
def test_members_keep_their_role_and_the_history_moves_without_its_urls():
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


@pytest.mark.usefixtures("empty_database")
def test_where_the_host_lists_the_tenants_the_group_still_holds_in_all(configure, request):
    configure(TENANTS_FOR_USER=f"{__name__}.two_stores")
    request.getfixturevalue("upgraded")
    manager = User.objects.get(username="manager")
    assert rights(manager) == {"one": MANAGER, "two": MANAGER}
    access.grant(manager, "two", "viewer")
    assert rights(manager) == {"one": MANAGER, "two": set(access.ROLES["viewer"])}
