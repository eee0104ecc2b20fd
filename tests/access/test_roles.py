import os
import subprocess
import sys
from pathlib import Path

import pytest
from django.core.exceptions import ValidationError
from django.core.management import CommandError, call_command

from django_webhooks import access, tenants


@pytest.fixture
def user(django_user_model):
    return django_user_model.objects.create_user("merchant")


def standing(user):
    user = type(user).objects.get(pk=user.pk)
    permissions = {name.removeprefix("django_webhooks.") for name in user.get_all_permissions()}
    return user.is_staff, {tenant.key for tenant in tenants.managed_by(user)}, permissions


@pytest.mark.parametrize("role", access.ROLES)
def test_a_grant_gives_staff_membership_and_the_roles_permissions(user, role):
    access.grant(user, "store", role)
    access.grant(user, "store", role)
    assert standing(user) == (True, {"store"}, set(access.ROLES[role]))


def test_a_new_role_replaces_the_old_one(user):
    access.grant(user, "store", "owner")
    access.grant(user, "store", "viewer")
    assert all(name.startswith("view_") for name in standing(user)[2])


def test_joining_one_tenant_cannot_raise_the_role_in_another(user):
    access.grant(user, "store", "viewer")
    before = standing(user)
    with pytest.raises(ValidationError, match="one role holds in all"):
        access.grant(user, "branch", "owner")
    assert standing(user) == before


def test_an_edited_group_stays_as_the_operator_left_it(user):
    access.group_for("manager").permissions.clear()
    access.grant(user, "store")
    assert standing(user)[2] == set()


def test_the_command_grants_and_says_so(user, capsys):
    call_command("webhooks", "grant", "merchant", "--tenant", " store ", "--role", "Owner")
    assert standing(user) == (True, {"store"}, set(access.ROLES["owner"]))
    assert "merchant is now owner of: store." in capsys.readouterr().out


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
ROOT_URLCONF = "tests.admin.other_site"
"""
CUSTOM_SCRIPT = """
from django.core.management import call_command
from django.test import Client
from people.models import Person
from tests.admin.support import submit, url

call_command("makemigrations", "people", verbosity=0)
call_command("migrate", verbosity=0)
person = Person.objects.create(address="merchant@example.com")
call_command("webhooks", "grant", "merchant@example.com", "--tenant", "store")
client = Client()
client.force_login(person)
created = submit(client, url("subscription_add"), url="https://127.0.0.1/hook")
assert "Subscription created" in created.text
Person.objects.update(is_superuser=True)
assert "Webhooks manager" in client.get(url("tenant_change", 1)).text
"""


def test_a_custom_user_model_works(tmp_path):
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
