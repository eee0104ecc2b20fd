"""Packages that record each change from the same signals, and one that saves as fixtures do."""

import json

import pytest
import reversion
from auditlog.models import LogEntry
from django.core.management import call_command
from django.db.models.signals import post_delete, post_save
from rest_framework.serializers import IntegerField
from reversion.models import Version

from django_webhooks import ChangesField
from tests.hosts.projects.common.models import Contract, Page, Poll
from tests.support.scenarios import change, folded, showing, types, values

PageSerializer = showing(Page, "text", changes=ChangesField())


def two_versions():
    with reversion.create_revision():
        page = Page.objects.create(text="first")
    with reversion.create_revision():
        change(page, text="second")


def first_version():
    return Version.objects.earliest("pk")


@pytest.mark.parametrize(
    "revert",
    [lambda: first_version().revert(), lambda: first_version().revision.revert()],
    ids=["a version", "a revision"],
)
def test_reversion_emits_when_it_reverts(oracle, revert):
    oracle.bind("page.edited", post_save, Page, PageSerializer, fields=["text"])
    events = oracle.run(revert, given=two_versions)
    assert values(events, "changes") == [{"text": {"old": "second", "new": "first"}}]


def test_reversion_emits_when_it_recovers_a_deleted_row(oracle):
    def delete_and_recover():
        Page.objects.get().delete()
        first_version().revert()

    oracle.bind("page.saved", post_save, Page, PageSerializer)
    oracle.bind("page.deleted", post_delete, Page, PageSerializer)
    events = oracle.run(delete_and_recover, given=two_versions)
    assert types(events) == ["page.deleted", "page.saved"]
    assert values(events, "text") == ["second", "first"]


def test_reversion_records_the_same_versions(oracle):
    oracle.bind("page.saved", post_save, Page, PageSerializer)
    assert values(oracle.run(two_versions), "text") == folded(oracle, ["first", "second"])


def test_loading_fixtures_is_silent(oracle, tmp_path):
    def load():
        call_command("loaddata", fixture, verbosity=0)
        return Page.objects.get().text

    fixture = tmp_path / "pages.json"
    fixture.write_text(json.dumps([{"model": "common.page", "pk": 1, "fields": {"text": "new"}}]))
    oracle.bind("page.saved", post_save, Page, PageSerializer)
    assert oracle.run(load, given=two_versions, current=False) == []


def test_simple_history_has_written_its_row_by_the_event(oracle):
    serializer = showing(Poll, "question", versions=IntegerField(source="history.count"))
    oracle.bind("poll.saved", post_save, Poll, serializer)
    events = oracle.run(lambda: change(Poll.objects.create(question="Tea?"), question="Milk?").pk)
    assert values(events, "question", "versions") == folded(oracle, [("Tea?", 1), ("Milk?", 2)])


def test_simple_history_restores_a_deleted_row(oracle):
    def delete_and_restore():
        Poll.objects.get().delete()
        Poll.history.earliest().instance.save()

    oracle.bind("poll.saved", post_save, Poll, showing(Poll, "question"))
    oracle.bind("poll.deleted", post_delete, Poll, showing(Poll, "question"))
    events = oracle.run(delete_and_restore, given=lambda: Poll.objects.create(question="Tea?"))
    assert types(events) == ["poll.deleted", "poll.saved"]


def test_auditlog_logs_the_same_changes(oracle):
    def sign_and_delete():
        change(Contract.objects.get(), status="signed").delete()
        return [entry.changes_dict for entry in LogEntry.objects.order_by("pk")]

    serializer = showing(Contract, "status")
    oracle.bind("contract.moved", post_save, Contract, serializer, fields=["status"])
    oracle.bind("contract.deleted", post_delete, Contract, serializer)
    events = oracle.run(sign_and_delete, given=Contract.objects.create)
    assert types(events) == ["contract.moved", "contract.deleted"]
    assert values(events, "status") == ["signed", "signed"]
