from datetime import timedelta

import pytest

from django_webhooks import deliveries, signals, subscriptions
from django_webhooks.models import Delivery, Endpoint, State, Status, clock
from django_webhooks.worker import deliver_due
from tests.support.receiver import Response
from tests.support.threads import together


@pytest.fixture
def disabled(subscribe):
    subscription = subscribe().subscription
    Endpoint.objects.update(disabled_at=clock.now(), failure_count=20)
    return subscription


def test_events_wait_while_paused_and_go_on_resume(ping, subscribe):
    subscription = subscribe().subscription
    subscriptions.pause(subscription)
    ping.emit({})
    assert deliver_due() == 0
    subscriptions.resume(subscription)
    assert deliver_due() == 1


def test_events_emitted_while_disabled_are_kept_and_go_on_reactivation(
    ping, disabled, django_capture_on_commit_callbacks
):
    heard = []

    def listen(subscription, **kwargs):
        heard.append(subscription)

    signals.subscription_reactivated.connect(listen)
    ping.emit({})
    assert deliver_due() == 0
    with django_capture_on_commit_callbacks(execute=True):
        subscriptions.reactivate(disabled)
    assert deliver_due() == 1
    assert heard == [disabled]


def test_clearing_reactivates_and_pushes_only_new_events(ping, disabled, receiver):
    ping.emit_many([{"n": 1}, {"n": 2}])
    assert subscriptions.clear_queue(disabled) == 2
    assert Endpoint.objects.get().state == State.UNCONFIRMED
    ping.emit({"n": 3})
    deliver_due()
    assert [request.json()["data"] for request in receiver.requests] == [{"n": 3}]
    assert Delivery.objects.filter(status=Status.CLEARED).count() == 2


def test_a_url_is_healthy_only_once_something_has_succeeded(subscribe, ping, receiver):
    def state_after_a_test(status):
        receiver.respond = lambda _: Response(status)
        deliveries.send_test(subscription)
        deliver_due()
        return Endpoint.objects.get().state

    subscription = subscribe().subscription
    assert state_after_a_test(500) == State.UNCONFIRMED
    assert state_after_a_test(200) == State.HEALTHY
    subscriptions.clear_queue(subscription)
    assert state_after_a_test(500) == State.HEALTHY

    ping.emit({})
    deliver_due()
    subscriptions.clear_queue(subscription)
    assert state_after_a_test(500) == State.UNCONFIRMED
    assert state_after_a_test(200) == State.HEALTHY

    subscriptions.update(subscription, url=receiver.url("/new"))
    assert subscription.endpoint.state == State.UNCONFIRMED


def test_one_that_only_polls_has_nothing_to_confirm(subscribe):
    subscription = subscribe(mode="POLLING").subscription
    assert subscription.endpoint.state == State.HEALTHY
    subscriptions.update(subscription, mode="BOTH")
    assert subscription.endpoint.state == State.UNCONFIRMED


def test_a_success_in_flight_during_a_clearing_is_counted_as_one(
    transactional_db, ping, subscribe, receiver
):
    subscription = subscribe(max_in_flight=1).subscription
    ping.emit_many([{}] * 3)
    clear = lambda: subscriptions.clear_queue(subscription)  # noqa: E731
    receiver.respond = lambda _: together(clear) and Response()
    deliver_due()

    arrived = len(receiver.requests)
    assert Delivery.objects.filter(status=Status.DELIVERED).count() == arrived
    assert sum(hour.successes for hour in Endpoint.objects.get().activity) == arrived
    assert deliveries.missing(subscription).dismissed == 3 - arrived


def test_a_failure_in_flight_does_not_undo_a_clearing(transactional_db, ping, subscribe, receiver):
    subscription = subscribe().subscription
    ping.emit({})
    clear = lambda: subscriptions.clear_queue(subscription)  # noqa: E731
    receiver.respond = lambda _: together(clear) and Response(410)
    deliver_due()
    delivery = Delivery.objects.get()
    assert (delivery.status, delivery.due_at, delivery.attempt_count) == (Status.CLEARED, None, 1)
    assert Endpoint.objects.get().state == State.UNCONFIRMED


def test_time_spent_paused_does_not_count_as_an_outage(ping, subscribe, receiver):
    subscription = subscribe().subscription
    long_ago = clock.now() - timedelta(days=6)
    Endpoint.objects.update(failure_count=1, failing_since=long_ago, paused_at=long_ago)
    subscriptions.resume(subscription)
    receiver.respond = lambda _: Response(500)
    ping.emit({})
    deliver_due()
    assert Endpoint.objects.get().state == State.FAILING
