from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from threading import Barrier

import pytest
import time_machine
from django.core.exceptions import ValidationError
from django.core.management import call_command
from django.db import connection

from django_webhooks import deliveries, subscriptions, tasks
from django_webhooks.models import BulkResend, Delivery, Endpoint, clock
from django_webhooks.subscriptions import backfilling, past_events
from django_webhooks.worker import deliver_due, upkeep
from tests.support.orders import STORE, emit_order
from tests.support.receiver import Response

DAY = timedelta(days=1)


@pytest.fixture
def emit(ping, subscribe):
    """Emits numbers that are stored, though nobody takes them."""
    subscribe("/other", filter={"n": -1})
    return lambda numbers: ping.emit_many([{"n": n} for n in numbers])


@pytest.fixture
def sent(receiver):
    """Runs every job to its end, and gives the numbers that were sent, in order."""

    def sent():
        before = len(receiver.requests)
        call_command("webhooks", "deliver", verbosity=0)
        return [request.json()["data"]["n"] for request in receiver.requests[before:]]

    return sent


def test_what_is_counted_is_sent_oldest_first_under_its_own_id(emit, subscribe, sent, receiver):
    events = emit(range(40))
    subscription = subscribe(filter={"n__gte": 10}, max_in_flight=1).subscription

    past = deliveries.past_events(subscription)
    job = deliveries.backfill(subscription)

    assert (past.total, past.is_complete, past.oldest) == (30, True, events[10].created_at)
    assert (job.total, job.progress().waiting) == (30, 30)
    assert sent() == list(range(10, 40))
    assert receiver.requests[0].headers["webhook-id"] == str(events[10].id)
    job.refresh_from_db()
    assert (job.progress().arrived, job.progress().done) == (30, True)


def test_a_wider_filter_gets_only_what_the_narrow_one_dropped(emit, subscribe, sent):
    subscription = subscribe(filter={"n__gte": 2}).subscription
    emit(range(4))
    assert sorted(sent()) == [2, 3]
    subscriptions.update(subscription, filter=None)

    deliveries.backfill(subscription)

    assert sorted(sent()) == [0, 1]


def test_other_tenants_test_events_and_other_dates_stay_out(emit, ping, subscribe, sent):
    for days in (40, 3, 2, 1):
        with time_machine.travel(clock.now() - days * DAY):
            emit([days])
    subscribe("/rival", tenant="rival", filter={"n": -1})
    ping.emit({"n": 99}, tenant="rival")
    deliveries.send_test(subscribe("/tested").subscription, "test.ping")
    deliver_due()
    subscription = subscribe().subscription

    assert deliveries.past_events(subscription).total == 3
    deliveries.backfill(subscription, since=clock.now() - 2.5 * DAY, until=clock.now() - 1.5 * DAY)
    assert sent() == [2]


def test_asking_again_at_any_time_sends_nothing_twice(emit, subscribe, sent):
    emit(range(50))
    subscription = subscribe().subscription

    totals = [deliveries.backfill(subscription).total for _ in range(2)]

    assert totals == [50, 0]
    assert sorted(sent()) == list(range(50))
    assert deliveries.backfill(subscription).total == 0


def test_asking_twice_at_once_sends_nothing_twice(transactional_db, emit, subscribe, sent):
    emit(range(50))
    subscription = subscribe().subscription
    both_have_counted = Barrier(2)

    def ask(_):
        try:
            start = backfilling.prepare_backfill(type(subscription).objects.get(pk=subscription.pk))
            both_have_counted.wait()
            start()
        finally:
            connection.close()

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(ask, range(2)))

    assert sorted(sent()) == list(range(50))
    assert sum(BulkResend.objects.values_list("total", flat=True)) == 50


def test_a_filter_widened_in_mid_job_is_served_by_a_second(emit, subscribe, sent):
    emit(range(60))
    subscription = subscribe(filter={"n__gte": 10}).subscription
    deliveries.backfill(subscription)
    subscriptions.update(subscription, filter=None)

    assert deliveries.backfill(subscription).total == 10
    assert sorted(sent()) == list(range(60))


def test_a_live_event_waits_behind_one_window_at_most(emit, subscribe, sent):
    emit(range(200))
    subscription = subscribe(max_in_flight=1).subscription
    deliveries.backfill(subscription)
    upkeep.resend_all(10)
    emit([1000])

    assert sent().index(1000) == 1


def test_on_an_ordered_subscription_live_events_come_after(emit, subscribe, sent):
    emit(range(20))
    subscription = subscribe(ordered=True).subscription
    emit([20])
    deliveries.backfill(subscription)
    emit([21])

    assert sent() == list(range(22))


@pytest.mark.parametrize(
    ("seconds", "options", "queued"), [(0, {}, 32), (5, {}, 8), (0, {"rate_limit": 20}, 20)]
)
def test_the_window_follows_the_receivers_pace(emit, subscribe, seconds, options, queued):
    emit(range(100))
    subscription = subscribe(**options).subscription
    with time_machine.travel(clock.now() + DAY, tick=False) as traveller:
        job = deliveries.backfill(subscription)
        Delivery.objects.update(status="delivered", due_at=None, delivered_at=clock.now())
        traveller.shift(seconds)
        upkeep.resend(job, 10)
    assert Delivery.objects.queued().count() == queued


def test_a_failing_receiver_is_not_sent_the_whole_log(emit, subscribe, sent, receiver, monkeypatch):
    monkeypatch.setattr(backfilling, "LONGEST_QUEUE", 10)
    receiver.respond = lambda _: Response(500)
    emit(range(100))
    deliveries.backfill(subscribe().subscription)
    assert len(sent()) == 16


def test_a_count_that_runs_out_of_time_says_so_and_all_is_sent(emit, subscribe, sent, monkeypatch):
    monkeypatch.setattr(past_events, "COUNTING_SECONDS", 0)
    monkeypatch.setattr(past_events, "STRETCH_EVENTS", 20)
    emit(range(50))
    subscription = subscribe().subscription

    past = deliveries.past_events(subscription)
    job = deliveries.backfill(subscription)

    assert (past.total, past.is_complete, job.is_total_final) == (20, False, False)
    assert sorted(sent()) == list(range(50))
    job.refresh_from_db()
    assert (job.total, job.is_total_final) == (50, True)


def test_more_than_was_counted_is_refused(emit, subscribe):
    emit(range(3))
    with pytest.raises(ValidationError, match="new count"):
        deliveries.backfill(subscribe().subscription, at_most=2)


def test_clearing_the_queue_ends_it_and_it_can_be_asked_for_again(emit, subscribe, sent):
    emit(range(50))
    subscription = subscribe().subscription
    job = deliveries.backfill(subscription)

    assert subscriptions.clear_queue(subscription) == 16

    job.refresh_from_db()
    assert (job.progress().cleared, job.progress().done, sent()) == (50, True, [])
    assert deliveries.past_events(subscription).total == 34


def test_on_a_stopped_url_it_waits_without_keeping_a_task_busy(emit, subscribe, sent):
    emit(range(50))
    subscription = subscribe().subscription
    Endpoint.objects.update(disabled_at=clock.now())
    job = deliveries.backfill(subscription)

    tasks.continue_backfills()

    assert (job.progress().waiting, job.progress().stopped, sent()) == (50, True, [])
    subscriptions.reactivate(subscription)
    assert sorted(sent()) == list(range(50))


def test_waiting_for_room_takes_no_lock(emit, subscribe, monkeypatch):
    emit(range(50))
    job = deliveries.backfill(subscribe().subscription)
    monkeypatch.setattr(deliveries, "locked", lambda _: pytest.fail("It took the lock."))

    assert not deliveries.resend_slice(job)


def test_with_a_full_queue_it_still_ends_when_its_events_are_too_old(emit, subscribe):
    emit(range(50))
    job = deliveries.backfill(subscribe().subscription)

    with time_machine.travel(clock.now() + 40 * DAY):
        upkeep.resend_all(10)

    job.refresh_from_db()
    assert job.finished_at


def test_with_a_full_queue_it_still_ends_when_its_subscription_is_deleted(emit, subscribe):
    emit(range(50))
    job = deliveries.backfill(subscribe().subscription)
    subscriptions.delete(job.subscription)

    upkeep.resend_all(10)

    assert not BulkResend.objects.all().unfinished_backfills().exists()


def test_a_real_cluster_feeds_it_to_the_end(subscribe, receiver, start_cluster):
    subscribe(profile="meupedido", tenant=STORE, mode="POLLING")
    ids = [emit_order() for _ in range(100)]
    start_cluster()
    deliveries.backfill(subscribe(profile="meupedido", tenant=STORE).subscription)
    receiver.wait_for(100, timeout=60)
    assert sorted(request.json()["eventId"] for request in receiver.requests) == sorted(ids)
