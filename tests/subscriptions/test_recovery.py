from dataclasses import replace
from datetime import timedelta

import pytest
from django.core.exceptions import ValidationError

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
    assert subscriptions.clear_queue(subscription) == 8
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


def age(events):
    Delivery.objects.filter(event__in=events).update(created_at=clock.now() - 12 * HOUR)


def fail_once(ping, receiver, numbers):
    receiver.respond = lambda _: Response(503)
    events = ping.emit_many([{"n": n} for n in numbers])
    deliver_due()
    receiver.respond = lambda _: Response()
    return events


def test_dates_bound_all_that_a_reactivation_pushes(ping, subscribe, sent):
    subscription = subscribe().subscription
    Endpoint.objects.update(disabled_at=clock.now())
    age(ping.emit_many([{"n": n} for n in range(30)]))
    ping.emit_many([{"n": 30}, {"n": 31}])
    asked = {"since": clock.now() - HOUR, "reactivate": True}

    missing = deliveries.missing(subscription, **asked)
    assert (missing.total, missing.outside, missing.left_behind) == (2, 30, 30)
    assert sent(deliveries.resend_failed(subscription, **asked)) == [30, 31]
    assert Delivery.objects.filter(status=Status.CLEARED).count() == 30
    assert sent(deliveries.resend_failed(subscription, dismissed=True)) == list(range(30))


def test_dates_mean_when_it_was_emitted_and_not_when_it_was_tried(subscribe, outage, sent):
    subscription = subscribe().subscription
    old, _ = outage(range(2))
    age([old])
    since = clock.now() - HOUR

    assert deliveries.missing(subscription, since).outside == 1
    assert sent(deliveries.resend_failed(subscription, since)) == [1]
    assert sent(deliveries.resend_failed(subscription, until=since)) == [0]


@pytest.mark.parametrize("ordered", [False, True])
@pytest.mark.parametrize("reactivate", [False, True])
def test_what_waits_for_a_retry_is_counted_and_goes_now(
    ping, subscribe, receiver, sent, ordered, reactivate
):
    subscription = subscribe(ordered=ordered).subscription
    fail_once(ping, receiver, range(4))
    assert sent() == []

    missing = deliveries.missing(subscription)
    assert (missing.total, missing.retrying) == (4, 4)
    assert sent(deliveries.resend_failed(subscription, reactivate=reactivate)) == [0, 1, 2, 3]


def test_what_has_not_been_tried_yet_is_not_missing(ping, subscribe):
    subscription = subscribe().subscription
    ping.emit({})
    assert deliveries.missing(subscription).total == 0


def test_an_event_that_comes_after_the_count_keeps_its_place_in_order(ping, subscribe, receiver):
    subscription = subscribe(ordered=True).subscription
    Endpoint.objects.update(disabled_at=clock.now())
    ping.emit({"n": 0})
    as_of = deliveries.missing(subscription).as_of
    ping.emit({"n": 1})

    job = deliveries.resend_failed(subscription, reactivate=True, as_of=as_of, at_most=1)
    deliver_due()

    assert job.total == 1
    assert [request.json()["data"]["n"] for request in receiver.requests] == [0, 1]


def test_more_than_was_counted_is_refused_and_changes_nothing(subscribe, outage):
    subscription = subscribe().subscription
    outage(range(12))
    with pytest.raises(ValidationError, match="new count"):
        deliveries.resend_failed(subscription, reactivate=True, at_most=11)
    assert Endpoint.objects.get().disabled_at
    assert not subscription.bulk_resends.exists()


def test_what_was_polled_while_disabled_does_not_read_as_cleared(ping, subscribe, sent):
    subscription = subscribe().subscription
    Endpoint.objects.update(disabled_at=clock.now())
    offers.acknowledge(subscription, [ping.emit({"n": 0}).id])

    subscriptions.reactivate_and_resend(subscription)

    assert sent() == []
    assert Delivery.objects.get().status == Status.POLLING


def test_clearing_dismisses_what_it_counted_and_nothing_later(ping, subscribe, receiver, sent):
    subscription = subscribe().subscription
    fail_once(ping, receiver, [0])
    backlog = subscriptions.backlog(subscription)
    fail_once(ping, receiver, [1])
    receiver.respond = lambda _: Response(503)
    deliver_all()
    receiver.respond = lambda _: Response()

    assert subscriptions.clear_queue(subscription, as_of=backlog.as_of, at_most=1) == 1
    assert sent(deliveries.resend_failed(subscription)) == [1]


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

    delivery = Delivery.objects.get()
    assert (delivery.state, delivery.delivered_at) == ("delivered", received_at)
    assert not deliveries.with_status(Delivery.objects.all(), Status.FAILED).exists()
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
    assert job.progress() == Progress(0, 2, 0, stopped=False, cleared=2, settling=True)


def test_a_failed_test_event_is_not_missing(subscribe, outage):
    subscription = subscribe().subscription
    deliveries.send_test(subscription)
    outage([])

    assert deliveries.missing(subscription, dismissed=True).total == 0
