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
from django_webhooks.access.members import memberships_of
from django_webhooks.models import AuditEntry, Membership, Tenant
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
def test_a_grant_gives_the_role_and_only_with_staff_the_admin(user, role, staff):
    access.grant(user, "store", role, staff=staff)
    tenant = access.grant(user, "store", role, staff=staff)
    assert rights(user) == {"store": set(access.ROLES[role])}
    assert actor_of(user).can("manage_access", tenant) == (role == "owner")
    assert (list(tenant.members.all()), AuditEntry.objects.count()) == ([user], 1)
    assert tenant.members.get().is_staff == staff
    assert not Group.objects.exists()


def test_a_grant_makes_nobody_staff_unless_asked(user):
    assert not access.grant(user, "store", "owner").members.get().is_staff


@pytest.mark.parametrize("staff", [True, False])
def test_a_role_holds_in_its_tenant_alone(user, staff):
    access.grant(user, "store", "viewer", staff=staff)
    access.grant(user, "branch", "owner", staff=staff)
    join(user, "kiosk")
    assert rights(user) == {"store": VIEWER, "branch": OWNER, "kiosk": set()}


def test_a_new_role_replaces_the_old_one_in_that_tenant(user):
    access.grant(user, "store", "owner")
    access.grant(user, "branch", "owner")
    access.grant(user, "store", "viewer")
    assert rights(user) == {"store": VIEWER, "branch": OWNER}
    access.revoke(user, "branch")
    assert rights(user) == {"store": VIEWER}


@pytest.mark.parametrize("leave", [erase_tenant, lambda tenant: tenant.members.clear()])
def test_a_role_does_not_pass_to_another_tenant_when_its_own_is_gone(user, leave):
    join(user, "kiosk")
    leave(access.grant(user, "store", "owner"))
    assert rights(user) == {"kiosk": set()}


def test_permissions_kept_from_an_edited_group_hold_in_one_tenant_until_the_next_grant(user):
    access.grant(user, "store")
    Membership.objects.update(kept_permissions=["view_subscription", "reveal_secret"])
    access.grant(user, "branch")
    assert rights(user) == {"store": {"view_subscription", "reveal_secret"}, "branch": MANAGER}
    access.grant(user, "store")
    assert rights(user) == {"store": MANAGER, "branch": MANAGER}


def test_permissions_of_the_user_or_of_another_group_hold_in_all_their_tenants(user):
    access.grant(user, "store", "viewer")
    access.grant(user, "branch", "owner")
    user.user_permissions.add(permission("resend_delivery"))
    user.groups.create(name="Support").permissions.add(permission("change_subscription"))
    assert rights(user)["store"] == VIEWER | {"resend_delivery", "change_subscription"}


def test_a_groups_name_gives_no_role(user):
    join(user, "store")
    user.groups.create(name="Webhooks owner")
    assert not actor_of(user).can("manage_access")


def test_the_host_may_give_a_role_in_each_tenant(user, host_says):
    host_says({"a": "Manager", "b": "viewer", None: "owner"})
    assert rights(user) == {"a": MANAGER, "b": VIEWER}
    host_says({"a": "admin"})
    with pytest.raises(ImproperlyConfigured, match="role 'admin'"):
        rights(user)


def test_where_the_host_only_lists_tenants_own_permissions_and_grants_decide(user, host_says):
    host_says(["a", "b"])
    user.user_permissions.add(permission("resend_delivery"))
    access.grant(user, "b", "viewer")
    access.grant(user, "unlisted", "owner")
    assert rights(user) == {"a": {"resend_delivery"}, "b": VIEWER | {"resend_delivery"}}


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
    [membership] = memberships_of(access.grant(user, "store", "viewer"))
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


@pytest.mark.parametrize("flags", [[], ["--no-staff"], ["--staff"]], ids=str)
def test_the_command_opens_the_admin_only_if_asked(user, flags):
    call_command("webhooks", "grant", "merchant", *flags)
    assert rights(user) == {"": MANAGER}
    assert Tenant.objects.get().members.get().is_staff == (flags == ["--staff"])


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
call_command("webhooks", "grant", "merchant@example.com", "--tenant", "store", "--staff")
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
