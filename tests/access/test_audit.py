import socket
from types import SimpleNamespace

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from django.db import connection
from django.utils import translation

from django_webhooks import access, subscribe
from django_webhooks.access import verbs
from django_webhooks.models import AuditEntry, Subscription
from tests.access.conftest import URL, actor_of
from tests.transport.conftest import Dns


def the_store(user):
    return {"store": "manager"}


@pytest.fixture
def manager(user):
    access.grant(user, "store")
    return actor_of(user)


def test_an_entry_outlives_its_user_and_is_read_in_the_readers_language(user, manager, admin_user):
    made = verbs.subscribe(manager, url=URL)
    verbs.update(manager, made.subscription, description="Till", url=f"{URL}2")
    user.delete()
    changed, created = actor_of(admin_user).history().filter(subscription_id=made.subscription.pk)
    assert (created.actor_name, created.message) == ("merchant", "Created the subscription.")
    with translation.override("pt-br"):
        assert changed.message == "Alterou: descrição, URL."


def test_a_change_is_undone_if_it_cannot_be_recorded(manager, subscription, monkeypatch):
    monkeypatch.setattr(AuditEntry, "save", lambda *args, **kwargs: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        verbs.subscribe(manager, url=URL)
    with pytest.raises(ZeroDivisionError):
        verbs.pause(manager, subscription)
    assert Subscription.objects.get().endpoint.paused_at is None


def test_a_refusal_records_nothing(manager, subscription):
    before = AuditEntry.objects.count()
    with pytest.raises(ValidationError):
        verbs.update(manager, subscription, max_in_flight=0)
    with pytest.raises(PermissionDenied):
        verbs.pause(manager, subscribe(tenant="other", url=URL).subscription)
    assert AuditEntry.objects.count() == before


def test_no_transaction_waits_for_the_dns(transactional_db, manager, monkeypatch):
    depths, dns, own = [], Dns(), connection.cursor().db

    def getaddrinfo(*args, **kwargs):
        depths.append(own.in_atomic_block)
        return dns.getaddrinfo(*args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", getaddrinfo)
    made = verbs.subscribe(manager, url="https://one.example/")
    verbs.update(manager, made.subscription, url="https://two.example/")
    assert set(depths) == {False}


def test_a_caller_who_is_no_user_is_not_taken_for_the_user_with_its_pk(
    user, manager, subscription, configure
):
    caller = SimpleNamespace(pk=user.pk, is_authenticated=True, has_perm=lambda name: True)
    assert not access.user_actor(caller).tenants().exists()
    configure(TENANTS_FOR_USER=f"{__name__}.the_store")
    verbs.pause(access.user_actor(caller), subscription)
    entry = manager.history().first()
    assert (entry.actor_kind, entry.actor_name) == ("caller", f"SimpleNamespace {user.pk}")


def test_entries_about_access_are_for_owners(user, manager, subscription):
    verbs.pause(manager, subscription)
    access.create_api_key("store", name="ERP")
    access.create_api_key("other")
    assert [entry.message for entry in manager.history()] == ["Paused sending."]
    access.grant(user, "store", "owner")
    assert [entry.message for entry in actor_of(user).history()] == [
        "Gave access to merchant. Owner.",
        "Created the API key “ERP”. Manager.",
        "Paused sending.",
        "Gave access to merchant. Manager.",
    ]


def test_the_log_names_ids_only(manager, subscription, caplog, django_capture_on_commit_callbacks):
    caplog.set_level("INFO", "django_webhooks.history")
    with django_capture_on_commit_callbacks(execute=True):
        verbs.pause(manager, subscription)
    assert caplog.messages == [
        f"django_webhooks.subscription {subscription.pk} by user {manager.id}: paused."
    ]
