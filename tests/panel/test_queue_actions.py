from datetime import timedelta

import pytest
import time_machine

from django_webhooks import deliveries, subscriptions
from django_webhooks.models import Delivery, Endpoint, Status, clock
from django_webhooks.panel import queue_actions
from django_webhooks.worker import deliver_due
from tests.panel.support import fields_of, history_of, refreshes, submit, url
from tests.support.receiver import Response


@pytest.fixture
def disabled(subscription, ping, receiver):
    """Disabled by a 410, with three events waiting, and a receiver that is back."""
    receiver.respond = lambda request: Response(410)
    ping.emit({}, tenant="store")
    deliver_due()
    Delivery.objects.all().delete()
    ping.emit_many([{}] * 3, tenant="store")
    receiver.respond = lambda request: Response()
    return subscription


def statuses():
    return list(Delivery.objects.values_list("status", flat=True))


def test_a_disabled_subscription_says_why_and_what_to_press(owner, disabled):
    page = owner.get(url("subscription_change", disabled.pk)).text
    for words in ("disabled since", "no longer exists", "No event is lost", "HTTP 410"):
        assert words in page
    assert url("subscription_clear_queue", disabled.pk) in page
    assert url("subscription_reactivate", disabled.pk) in page


def test_the_button_clears_the_queue_after_saying_what_it_will_do(owner, disabled):
    path = url("subscription_clear_queue", disabled.pk)
    page = owner.get(path).text
    assert "3 events will be dismissed" in page
    assert "fetch them by polling" in page
    assert "may still arrive" in page
    assert statuses() == [Status.PENDING] * 3
    submit(owner, path)
    assert statuses() == [Status.CLEARED] * 3
    assert not Endpoint.objects.get().is_stopped
    assert "Not confirmed yet" in owner.get(url("subscription_change", disabled.pk)).text
    assert history_of(disabled) == [("store-owner", "Cleared the queue. Events taken off it: 3.")]


def test_the_list_action_does_the_same(owner, disabled):
    path = url("subscription_changelist")
    asked = owner.post(path, {"action": "clear_queue", "index": 0, "_selected_action": disabled.pk})
    assert "3 events will be dismissed" in asked.text
    assert statuses() == [Status.PENDING] * 3
    owner.post(path, fields_of(asked))
    assert statuses() == [Status.CLEARED] * 3
    assert len(history_of(disabled)) == 1


def test_a_selection_has_a_limit(owner, disabled, subscribe, monkeypatch):
    monkeypatch.setattr(queue_actions, "MAX_SELECTION", 1)
    both = [disabled.pk, subscribe(tenant="store").subscription.pk]
    data = {"action": "clear_queue", "_selected_action": both, "post": 1}
    assert "at most 1" in owner.post(url("subscription_changelist"), data, follow=True).text
    assert statuses() == [Status.PENDING] * 3


def test_the_count_includes_what_is_exhausted(owner, failed, ping):
    subscriptions.pause(failed.subscription)
    ping.emit_many([{}] * 3, tenant="store")
    path = url("subscription_clear_queue", failed.subscription_id)
    assert "4 events will be dismissed" in owner.get(path).text
    assert "Events taken off it: 4" in submit(owner, path).text
    assert "The queue is empty" in owner.get(path).text


def test_what_comes_while_the_page_is_open_is_pushed(owner, disabled, ping):
    path = url("subscription_clear_queue", disabled.pk)
    form = fields_of(owner.get(path))
    ping.emit_many([{}] * 2, tenant="store")
    assert "Events taken off it: 3" in owner.post(path, form, follow=True).text
    assert deliver_due() == 2


def test_a_recovery_is_not_ended_without_a_warning(owner, disabled):
    path = url("subscription_clear_queue", disabled.pk)
    form = fields_of(owner.get(path))
    job = deliveries.resend_failed(disabled, reactivate=True)

    asked = owner.post(path, form, follow=True)
    assert "Clearing the queue ends it" in asked.text
    assert statuses() == [Status.PENDING] * 3

    owner.post(path, fields_of(asked))
    progress = url("delivery_progress", job.pk)
    page = owner.get(progress)
    assert (page.context["exhausted"], page.context["progress"].cleared) == (0, 3)
    assert "may still arrive" in page.text
    assert refreshes(page)
    with time_machine.travel(clock.now() + timedelta(minutes=1)):
        assert not refreshes(owner.get(progress))


def test_polling_is_not_promised_where_there_is_none(owner, subscribe):
    made = subscribe(tenant="store", profile="typedit").subscription
    assert "polling" not in owner.get(url("subscription_clear_queue", made.pk)).text


def test_pause_holds_events_until_resumed(owner, subscription, ping):
    paused = owner.post(url("subscription_pause", subscription.pk), follow=True)
    assert "paused since" in paused.text
    ping.emit({}, tenant="store")
    assert deliver_due() == 0
    owner.post(url("subscription_resume", subscription.pk))
    assert deliver_due() == 1
    assert [said for _, said in history_of(subscription)] == ["Paused sending.", "Resumed sending."]
