from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError

from django_webhooks import deliveries, subscriptions
from django_webhooks.models import Delivery, Endpoint, State, Status, clock
from django_webhooks.profiles import Standard
from django_webhooks.worker import deliver_due
from tests.support.clockwork import deliver_all
from tests.support.receiver import Response

HOUR = timedelta(hours=1)


def test_a_resend_keeps_the_id_and_numbers_its_attempts_on(ping, subscribe, receiver):
    subscribe(profile="typedit")
    ping.emit({})
    receiver.respond = lambda _: Response(500)
    deliver_all()
    receiver.respond = lambda _: Response()
    assert deliveries.resend(Delivery.objects.all()) == 1
    deliver_due()
    delivery = Delivery.objects.get()
    assert {r.headers["X-Typedit-Delivery"] for r in receiver.requests} == {str(delivery.uuid)}
    assert delivery.status == Status.DELIVERED
    assert sorted(attempt.number for attempt in delivery.attempts.all()) == list(range(1, 8))


def test_a_resend_reaches_a_disabled_url_and_leaves_the_rest_waiting(ping, subscribe, receiver):
    subscribe()
    Endpoint.objects.update(disabled_at=clock.now())
    _, chosen = ping.emit_many([{"n": 1}, {"n": 2}])
    deliveries.resend(chosen.deliveries.all())
    deliver_due()
    assert [request.json()["data"] for request in receiver.requests] == [{"n": 2}]


def test_too_large_a_selection_is_refused_whole(ping, subscribe):
    subscription = subscribe().subscription
    ping.emit_many([{}] * (deliveries.MAX_SELECTION + 1))
    subscriptions.clear_queue(subscription)
    with pytest.raises(ValidationError, match="at most"):
        deliveries.resend(Delivery.objects.all())
    assert not Delivery.objects.queued().exists()


def test_a_bulk_resend_queues_each_failure_of_the_range_once(
    ping, subscribe, receiver, configure, monkeypatch
):
    monkeypatch.setattr(deliveries, "RESEND_SLICE", 2)
    configure(PROFILES={"standard": Standard(retry_delays=[])})
    subscription = subscribe().subscription
    subscribe("/other")
    receiver.respond = lambda _: Response(500)
    too_old, *_ = ping.emit_many([{}] * 6)
    deliver_due()
    long_ago = clock.now() - 2 * HOUR
    too_old.deliveries.update(created_at=long_ago, last_attempt_at=long_ago)
    job = deliveries.resend_failed(subscription, clock.now() - HOUR)
    attempts = 0
    while not job.finished_at:
        deliveries.resend_slice(job)
        attempts += deliver_due()
    assert (job.total, job.queued, attempts) == (5, 5, 5)


def test_a_range_that_ends_before_it_starts_is_refused(subscribe):
    with pytest.raises(ValidationError, match="since"):
        deliveries.resend_failed(subscribe().subscription, clock.now() + HOUR)


@pytest.mark.parametrize("profile", ["standard", "typedit", "meupedido"])
def test_a_failing_test_event_is_tried_once_and_leaves_health_alone(subscribe, receiver, profile):
    receiver.respond = lambda _: Response(410, body=b"gone")
    delivery = deliveries.send_test(subscribe(profile=profile).subscription)
    assert deliver_all() == 1
    assert delivery.attempts.get().response_excerpt == "gone"
    endpoint = Endpoint.objects.get()
    assert (endpoint.state, endpoint.success_rate) == (State.UNCONFIRMED, None)


def test_test_events_are_limited_per_minute(subscribe):
    subscription = subscribe().subscription
    for _ in range(deliveries.TEST_EVENTS_PER_MINUTE):
        deliveries.send_test(subscription)
    with pytest.raises(ValidationError, match="a minute"):
        deliveries.send_test(subscription)


def test_nothing_is_pushed_by_hand_to_a_subscription_that_only_polls(ping, subscribe):
    subscription = subscribe(mode="POLLING").subscription
    ping.emit({})
    with pytest.raises(ValidationError, match="only polls"):
        deliveries.resend(Delivery.objects.all())
    with pytest.raises(ValidationError, match="only polls"):
        deliveries.send_test(subscription)
