import os
import subprocess
import sys
from pathlib import Path

import pytest
from django.contrib.auth.models import AnonymousUser, Group, Permission
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.core.management import CommandError, call_command
from django.utils import translation

from django_webhooks import access
from django_webhooks.models import AuditEntry, Tenant
from django_webhooks.retention import erase_tenant
from tests.access.conftest import actor_of, rights
from tests.shop.models import Store

VIEWER, MANAGER, OWNER = (set(permissions) for permissions in access.ROLES.values())
CHOSEN = []


def chosen(user):
    return CHOSEN[-1]


@pytest.fixture
def host_says(configure):
    configure(TENANTS_FOR_USER=f"{__name__}.chosen")
    return CHOSEN.append


def permission(codename):
    return Permission.objects.get(content_type__app_label="django_webhooks", codename=codename)


def join(user, key):
    Tenant.objects.create(key=key).members.add(user)


@pytest.mark.parametrize("staff", [True, False])
@pytest.mark.parametrize("role", access.ROLES)
def test_a_grant_gives_the_role_and_only_with_staff_the_admin_and_the_group(user, role, staff):
    access.grant(user, "store", role, staff=staff)
    tenant = access.grant(user, "store", role, staff=staff)
    assert rights(user) == {"store": set(access.ROLES[role])}
    assert actor_of(user).can("manage_access", tenant) == (role == "owner")
    assert (list(tenant.members.all()), AuditEntry.objects.count()) == ([user], 1)
    assert tenant.members.get().is_staff == staff
    assert [group.name for group in user.groups.all()] == [f"Webhooks {role}"] * staff


@pytest.mark.parametrize("staff", [True, False])
def test_a_role_holds_in_its_tenant_alone(user, staff):
    access.grant(user, "store", "viewer", staff=staff)
    access.grant(user, "branch", "owner", staff=staff)
    join(user, "kiosk")
    assert rights(user) == {"store": VIEWER, "branch": OWNER, "kiosk": set()}


def test_a_new_role_replaces_the_old_one_and_its_group_unless_held_elsewhere(user):
    access.grant(user, "store", "owner")
    access.grant(user, "branch", "owner")
    access.grant(user, "store", "viewer")
    assert rights(user) == {"store": VIEWER, "branch": OWNER}
    access.revoke(user, "branch")
    assert rights(user) == {"store": VIEWER}
    assert [group.name for group in user.groups.all()] == ["Webhooks viewer"]


@pytest.mark.parametrize("leave", [erase_tenant, lambda tenant: tenant.members.clear()])
def test_a_role_does_not_pass_to_another_tenant_when_its_own_is_gone(user, leave):
    join(user, "kiosk")
    leave(access.grant(user, "store", "owner"))
    assert rights(user) == {"kiosk": set()}


def test_an_edited_group_sets_the_role_of_staff_and_of_nobody_else(user, django_user_model):
    group = access.group_for("manager")
    group.permissions.set([permission("view_subscription"), permission("reveal_secret")])
    customer = django_user_model.objects.create_user("customer")
    access.grant(user, "store")
    access.grant(customer, "store", staff=False)
    assert rights(user) == {"store": {"view_subscription", "reveal_secret"}}
    assert rights(customer) == {"store": MANAGER}


def test_permissions_of_the_user_or_of_another_group_hold_in_all_their_tenants(user):
    access.grant(user, "store", "viewer")
    access.grant(user, "branch", "owner")
    user.user_permissions.add(permission("resend_delivery"))
    user.groups.create(name="Support").permissions.add(permission("change_subscription"))
    assert rights(user)["store"] == VIEWER | {"resend_delivery", "change_subscription"}


def test_a_member_put_in_a_group_by_hand_has_its_role_also_after_a_grant_elsewhere(user):
    join(user, "store")
    user.groups.add(access.group_for("manager"))
    assert rights(user) == {"store": MANAGER}
    access.grant(user, "branch", "viewer")
    access.grant(user, "kiosk", "manager")
    assert rights(user) == {"store": MANAGER, "branch": VIEWER, "kiosk": MANAGER}


def test_leaving_the_roles_group_ends_the_role_and_raises_no_other(user):
    access.grant(user, "store", "viewer")
    access.grant(user, "branch", "owner")
    user.groups.remove(Group.objects.get(name="Webhooks viewer"))
    assert rights(user) == {"store": set(), "branch": OWNER}


def test_the_host_may_give_a_role_in_each_tenant(user, host_says):
    user.groups.add(access.group_for("manager"))
    host_says({"a": "Manager", "b": "viewer", None: "owner"})
    assert rights(user) == {"a": MANAGER, "b": VIEWER}
    host_says({"a": "admin"})
    with pytest.raises(ImproperlyConfigured, match="role 'admin'"):
        rights(user)


def test_where_the_host_only_lists_tenants_groups_and_grants_decide(user, host_says):
    host_says(["a", "b"])
    user.groups.add(access.group_for("manager"))
    access.grant(user, "b", "viewer")
    access.grant(user, "unlisted", "owner")
    assert rights(user) == {"a": MANAGER, "b": VIEWER}


def test_the_host_may_name_tenants_in_any_form(user, host_says):
    store = Store.objects.create(name="Centro")
    for answer in (store, [store, None], Store.objects.all(), [f"shop.store:{store.pk}"]):
        host_says(answer)
        assert [str(tenant) for tenant in actor_of(user).tenants()] == ["Centro"]
    for answer in (None, [None], [], {}):
        host_says(answer)
        assert not actor_of(user).tenants().exists()


def test_nobody_and_inactive_users_see_nothing(subscription, admin_user):
    assert access.user_actor(admin_user).subscriptions().exists()
    admin_user.is_active = False
    for user in (admin_user, AnonymousUser(), None):
        assert not access.user_actor(user).subscriptions(None).exists()
        assert not access.user_actor(user).can("view_subscription")


def test_narrowing_an_actor_opens_no_other_tenant(user, admin_user):
    store, branch = access.grant(user, "store"), access.grant(user, "branch")
    other = access.grant(admin_user, "other")
    assert list(actor_of(user).only(store).tenants()) == [store]
    assert list(actor_of(admin_user).only(branch).tenants()) == [branch]
    assert not actor_of(user).only(other).can("view_subscription")


def test_an_inactive_user_and_an_unknown_role_are_refused(user):
    with pytest.raises(ValidationError, match="viewer, manager, owner"):
        access.grant(user, "store", "admin")
    user.is_active = False
    with pytest.raises(ValidationError, match="inactive"):
        access.grant(user, "store")
    assert not Tenant.objects.exists()


def test_roles_have_portuguese_names(user):
    [membership] = access.memberships_of(access.grant(user, "store", "viewer"))
    with translation.override("pt-br"):
        assert membership.get_role_display() == "Leitor"


def test_the_command_grants_and_revokes_and_says_so(user, capsys):
    call_command("webhooks", "grant", "merchant", "--tenant", " store ", "--role", "Owner")
    call_command("webhooks", "grant", "merchant", "--tenant", "branch")
    assert rights(user) == {"store": OWNER, "branch": MANAGER}
    call_command("webhooks", "grant", "merchant", "--tenant", "branch", "--revoke")
    assert rights(user) == {"store": OWNER}
    assert capsys.readouterr().out.splitlines() == [
        "merchant is now owner of: store.",
        "merchant is now manager of: branch.",
        "merchant is no longer a member of: branch.",
    ]


def test_the_command_can_leave_the_admin_closed(user):
    call_command("webhooks", "grant", "merchant", "--no-staff")
    assert rights(user) == {"": MANAGER}
    assert not Tenant.objects.get().members.get().is_staff


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [(["nobody"], "No user has the username"), (["merchant", "--tenant", ""], "tenant's key")],
)
def test_the_command_names_what_is_wrong(user, arguments, cause):
    with pytest.raises(CommandError, match=cause):
        call_command("webhooks", "grant", *arguments)


CUSTOM_USER = """
import uuid
from django.contrib.auth.models import AbstractBaseUser, BaseUserManager, PermissionsMixin
from django.db import models

class Person(AbstractBaseUser, PermissionsMixin):
    id = models.UUIDField(primary_key=True, default=uuid.uuid4)
    address = models.EmailField(unique=True)
    is_staff = models.BooleanField(default=False)
    objects = BaseUserManager()
    USERNAME_FIELD = "address"
"""
CUSTOM_SETTINGS = """
from tests.settings import *
INSTALLED_APPS = [app for app in INSTALLED_APPS if "." not in app or app.startswith("django.")]
INSTALLED_APPS += ["people"]
AUTH_USER_MODEL = "people.Person"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
ALLOWED_HOSTS = ["testserver"]
ROOT_URLCONF = "tests.panel.urls"
"""
CUSTOM_SCRIPT = """
from django.contrib.auth.models import Group
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor
from django.test import Client
from django_webhooks import access
from django_webhooks.models.tenant import digest
from people.models import Person

call_command("makemigrations", "people", verbosity=0)
released = MigrationExecutor(connection).migrate([("django_webhooks", "0001_initial")]).apps
old = Person.objects.create(address="old@example.com")
old.groups.add(Group.objects.create(name="Webhooks owner"))
tenant = released.get_model("django_webhooks", "Tenant")
tenant.objects.create(key="store", digest=digest("store")).members.add(old.pk)
call_command("migrate", verbosity=0)
assert access.user_actor(old).role(1) == "owner"

person = Person.objects.create(address="merchant@example.com")
call_command("webhooks", "grant", "merchant@example.com", "--tenant", "store")
client = Client()
client.force_login(person)
assert client.get("/admin/django_webhooks/subscription/").status_code == 200
Person.objects.update(is_superuser=True)
assert "old@example.com" in client.get("/admin/django_webhooks/tenant/1/change/").text
"""


def test_a_custom_user_model_is_migrated_and_works(tmp_path):
    (tmp_path / "people").mkdir()
    (tmp_path / "people/__init__.py").touch()
    (tmp_path / "people/models.py").write_text(CUSTOM_USER)
    (tmp_path / "custom_settings.py").write_text(CUSTOM_SETTINGS)
    run = subprocess.run(
        [
            sys.executable,
            "-m",
            "django",
            "shell",
            "--settings=custom_settings",
            "-c",
            CUSTOM_SCRIPT,
        ],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stderr
