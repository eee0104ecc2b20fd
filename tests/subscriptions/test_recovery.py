from dataclasses import replace
from datetime import timedelta

import pytest

from django_webhooks import deliveries, subscriptions
from django_webhooks.models import Delivery, Endpoint, Status, clock
from django_webhooks.models.resend import Progress
from django_webhooks.profiles import Standard
from django_webhooks.queue import offers
from django_webhooks.worker import deliver_due
from tests.support.clockwork import deliver_all
from tests.support.receiver import Response

HOUR = timedelta(hours=1)


@pytest.fixture(autouse=True)
def short_profile(configure):
    """Four attempts, and disabled after twenty failures."""
    configure(PROFILES={"standard": Standard(retry_delays=[HOUR] * 3, disable_after_failures=20)})


@pytest.fixture
def outage(ping, receiver):
    """Emits these numbers to a server that is down until no attempt is left to make."""

    def outage(numbers):
        receiver.respond = lambda _: Response(503)
        events = ping.emit_many([{"n": n} for n in numbers])
        deliver_all()
        receiver.respond = lambda _: Response()
        return events

    return outage


@pytest.fixture
def sent(receiver):
    """Finishes a job's queueing, delivers what is due, and gives the numbers that were sent."""

    def sent(job=None):
        while job and deliveries.resend_slice(job):
            pass
        before = len(receiver.requests)
        deliver_due()
        return sorted(request.json()["data"]["n"] for request in receiver.requests[before:])

    return sent


def test_orders_that_wait_on_a_disabled_url_are_missing(subscribe, outage, sent):
    subscription = subscribe().subscription
    events = outage(range(12))
    assert not Delivery.objects.filter(status=Status.FAILED).exists()

    missing = deliveries.missing(subscription, clock.now() - HOUR)
    job = deliveries.resend_failed(subscription, clock.now() - HOUR, reactivate=True)

    assert (missing.total, missing.waiting, job.total) == (12, 12, 12)
    assert missing.oldest == events[0].deliveries.get().created_at
    assert sent(job) == list(range(12))


def test_what_was_polled_is_not_resent(subscribe, outage, sent):
    subscription = subscribe(mode="BOTH").subscription
    events = outage(range(4))
    offers.acknowledge(subscription, [event.id for event in events[:3]])

    assert deliveries.missing(subscription).failed == 1
    assert sent(deliveries.resend_failed(subscription, clock.now() - HOUR)) == [3]


def test_what_is_polled_before_its_turn_counts_as_arrived_and_is_not_sent(subscribe, outage, sent):
    subscription = subscribe().subscription
    first, _ = outage(range(2))
    job = deliveries.resend_failed(subscription)
    offers.acknowledge(subscription, [first.id])

    assert sent(job) == [1]
    assert job.progress().arrived == 2


def test_what_was_dismissed_is_resent_only_when_asked_for(subscribe, outage, sent):
    subscription = subscribe().subscription
    outage([0])
    outage(range(1, 8))
    assert subscriptions.clear_queue(subscription) == 7
    outage(range(8, 28))

    missing = deliveries.missing(subscription)
    assert (missing.total, missing.dismissed) == (20, 8)
    assert subscriptions.reactivate_and_resend(subscription) == 20
    assert sent() == list(range(8, 28))

    missing = deliveries.missing(subscription, dismissed=True)
    assert (missing.failed, missing.cleared, missing.dismissed) == (1, 7, 0)
    assert sent(deliveries.resend_failed(subscription, dismissed=True)) == list(range(8))


def test_a_range_chosen_while_disabled_is_sent_on_reactivation(subscribe, outage, sent):
    subscription = subscribe().subscription
    outage(range(5))
    job = deliveries.resend_failed(subscription, clock.now() - HOUR)
    assert sent(job) == []
    assert job.progress() == Progress(arrived=0, failed=0, waiting=5, stopped=True)

    subscriptions.reactivate_and_resend(subscription)

    assert sent() == list(range(5))
    assert job.progress() == Progress(arrived=5, failed=0, waiting=0, stopped=False)


def test_reactivating_announces_what_waits_outside_the_range(ping, subscribe, outage, sent):
    subscription = subscribe().subscription
    outage([0])
    Endpoint.objects.update(disabled_at=clock.now())
    ping.emit({"n": 1})
    Delivery.objects.update(created_at=clock.now() - 2 * HOUR, last_attempt_at=None)
    asked = {"since": clock.now() - HOUR, "reactivate": True}

    assert deliveries.missing(subscription, clock.now() - HOUR).total == 0
    assert deliveries.missing(subscription, **asked).total == 1
    assert sent(deliveries.resend_failed(subscription, **asked)) == [1]


def test_an_ordered_subscription_recovers_in_order(ping, subscribe, outage, receiver):
    subscription = subscribe(ordered=True).subscription
    outage(range(7))
    before = len(receiver.requests)

    subscriptions.reactivate_and_resend(subscription)
    deliver_due()

    assert [r.json()["data"]["n"] for r in receiver.requests[before:]] == list(range(7))


def test_a_received_event_whose_resend_fails_is_not_missing(ping, subscribe, outage):
    subscription = subscribe().subscription
    ping.emit({})
    deliver_due()
    received_at = Delivery.objects.get().delivered_at

    deliveries.resend(Delivery.objects.all())
    outage([])

    assert Delivery.objects.get().delivered_at == received_at
    assert deliveries.missing(subscription).total == 0


def test_progress_follows_its_own_rows_until_none_waits(ping, subscribe, outage, receiver, sent):
    subscription = subscribe().subscription
    events = outage(range(2))
    job = deliveries.resend_failed(subscription)
    start = Progress(arrived=0, failed=0, waiting=2, stopped=False)
    assert job.progress() == start

    ping.emit({"n": 2})
    receiver.respond = lambda request: Response(500 if request.json()["data"]["n"] == 1 else 200)
    sent(job)
    assert job.progress() == replace(start, arrived=1, waiting=1)
    assert not job.progress().done

    deliver_all()
    assert job.progress() == replace(start, arrived=1, failed=1, waiting=0)
    assert job.progress().done
    assert {row.event_id for row in job.deliveries()} == {event.id for event in events}


def test_clearing_the_queue_ends_a_bulk_resend(subscribe, outage, sent):
    subscription = subscribe().subscription
    outage(range(2))
    job = deliveries.resend_failed(subscription)

    subscriptions.clear_queue(subscription)

    assert sent(job) == []
    assert job.progress().failed == 2


def test_a_failed_test_event_is_not_missing(subscribe, outage):
    subscription = subscribe().subscription
    deliveries.send_test(subscription)
    outage([])

    assert deliveries.missing(subscription, dismissed=True).total == 0
