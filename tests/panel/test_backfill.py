from types import SimpleNamespace

import pytest
from rest_framework import serializers

from django_webhooks import subscriptions
from django_webhooks.models import BulkResend, Subscription
from django_webhooks.subscriptions import past_events
from django_webhooks.worker import deliver_due
from tests.panel.support import fields_of, history_of, refreshes, submit, url


class Edition(serializers.Serializer):
    number = serializers.IntegerField()


@pytest.fixture
def narrow(subscribe, ping):
    """Its filter has dropped three events."""
    subscription = subscribe(tenant="store", filter={"n__gte": 10}).subscription
    ping.emit_many([{"n": n} for n in range(3)], tenant="store")
    return subscription


@pytest.fixture
def path(narrow):
    subscriptions.update(narrow, filter=None)
    return url("subscription_backfill", narrow.pk)


def test_it_counts_then_sends_and_follows_the_progress(owner, path, narrow):
    assert "3 events will be sent" in owner.get(path).text
    assert deliver_due() == 0
    [(progress, _)] = submit(owner, path).redirect_chain
    assert refreshes(owner.get(progress))
    assert deliver_due() == 3
    assert "Your system has them all" in owner.get(progress).text
    assert "There are no past events to send" in owner.get(path).text
    assert history_of(narrow) == [("store-owner", "Sent past events: 3.")]


def test_a_change_of_filter_after_the_count_is_counted_again(owner, path, narrow):
    form = fields_of(owner.get(path))
    subscriptions.update(narrow, filter={"n": 1})
    assert "1 event will be sent" in owner.post(path, form, follow=True).text
    assert not BulkResend.objects.exists()


def test_a_count_that_ran_out_of_time_can_be_confirmed(owner, path, monkeypatch):
    monkeypatch.setattr(past_events, "STRETCH_EVENTS", 2)
    monkeypatch.setattr(past_events, "COUNTING_SECONDS", 0)
    page = owner.get(path)
    assert "At least 2 events will be sent" in page.text
    monkeypatch.setattr(past_events, "COUNTING_SECONDS", 60)
    assert owner.post(path, fields_of(page), follow=True).context["job"].total == 3


def test_it_is_offered_to_a_new_subscription(owner, narrow, receiver):
    created = submit(owner, url("subscription_add"), url=receiver.url("/new"))
    page = owner.get(created.context["back_url"]).text
    assert "can also get events from before now" in page
    assert url("subscription_backfill", Subscription.objects.latest("pk").pk) in page


def test_it_is_offered_after_a_change_that_takes_more(owner, subscribe, ping, declare):
    declare("test.pong", "Pong")
    subscription = subscribe(tenant="store", events=["test.pong"]).subscription
    ping.emit({}, tenant="store")
    edit = url("subscription_edit", subscription.pk)
    assert "from before now" not in submit(owner, edit, description="Till").text
    assert "from before now" in submit(owner, edit, events="*").text
    assert "from before now" not in submit(owner, edit, events="test.pong").text


def test_an_event_that_lacks_the_version_links_to_its_page(owner, subscribe, declare):
    written = declare("test.written", serializer={"1": Edition, "2": Edition})
    subscribe(tenant="store")
    event = written.emit(SimpleNamespace(number=1), tenant="store")
    older = subscribe(tenant="store", version="1").subscription
    assert url("event_change", event.pk) in owner.get(url("subscription_backfill", older.pk)).text


def test_clearing_says_how_to_send_the_rest_later(owner, path, narrow):
    [(progress, _)] = submit(owner, path).redirect_chain
    clear = url("subscription_clear_queue", narrow.pk)
    assert "can send them later" in owner.get(clear).text
    submit(owner, clear)
    assert path in owner.get(progress).text
