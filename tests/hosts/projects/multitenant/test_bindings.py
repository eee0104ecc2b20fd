"""django-multitenant filters every manager by the current tenant, and patches Django's deletion."""

from contextlib import contextmanager

from django.db import transaction
from django.db.models.signals import post_delete, post_save
from django_multitenant.utils import get_current_tenant, set_current_tenant

from tests.hosts.projects.multitenant.models import Account, Project, Task
from tests.support.scenarios import change, showing, values

ProjectSerializer = showing(Project, "account", "name", "tasks")


@contextmanager
def acting_for(account_id):
    before = get_current_tenant()
    set_current_tenant(Account(pk=account_id))
    try:
        yield
    finally:
        set_current_tenant(before)


def two_accounts():
    for _ in range(2):
        with acting_for(Account.objects.create().pk):
            Task.objects.create(project=Project.objects.create())


def test_each_account_emits_its_own_project(oracle):
    def rename_both():
        for account_id in (1, 2):
            with acting_for(account_id):
                change(Project.objects.get(), name="Renamed")

    oracle.bind("project.saved", post_save, Project, ProjectSerializer)
    events = oracle.run(rename_both, given=two_accounts)
    assert values(events, "account", "tasks") == [(1, [1]), (2, [2])]


def test_a_transaction_may_commit_while_another_account_is_current(oracle):
    def rename_and_move_on():
        try:
            with transaction.atomic():
                set_current_tenant(Account(pk=1))
                change(Project.objects.get(), name="Renamed")
                set_current_tenant(Account(pk=2))
        finally:
            set_current_tenant(None)

    oracle.bind("project.saved", post_save, Project, ProjectSerializer)
    events = oracle.run(rename_and_move_on, given=two_accounts)
    assert values(events, "account", "tasks") == [(1, [1])]


def test_a_deletion_shows_the_children(oracle):
    @acting_for(2)
    def delete():
        return Project.objects.get().delete()

    oracle.bind("project.deleted", post_delete, Project, ProjectSerializer)
    assert values(oracle.run(delete, given=two_accounts), "account", "tasks") == [(2, [2])]
