"""A dispatcher, step by step: when it reads, signs, sends and records."""

import time
from datetime import timedelta
from itertools import count

import pytest
from django.db import OperationalError, connection

from django_webhooks import subscriptions
from django_webhooks.models import (
    Attempt,
    Delivery,
    Endpoint,
    Secret,
    Subscription,
    clock,
)
from django_webhooks.profiles import Standard
from django_webhooks.queue import finding, reading
from django_webhooks.worker import deliver_due, job, results
from django_webhooks.worker.slots import Pace
from tests.support.receiver import Response


@pytest.fixture
def answered(ping, subscribe, dispatcher):
    """A dispatcher whose one request has been answered but not yet recorded."""

    def answered():
        subscribe()
        ping.emit({})
        dispatcher.scheduler.rewind(finding.everywhere())
        dispatcher.feed()
        assert dispatcher.sending.ended
        return dispatcher

    return answered


@pytest.mark.parametrize("status", [200, 500])
def test_a_commit_whose_answer_was_lost_is_not_recorded_twice(
    answered, receiver, monkeypatch, status
):
    def commit_then_fail(*args, record=results.record, **kwargs):
        record(*args, **kwargs)
        raise OperationalError

    receiver.respond = lambda _: Response(status)
    dispatcher = answered()
    with monkeypatch.context() as patch:
        patch.setattr(results, "record", commit_then_fail)
        with pytest.raises(OperationalError):
            dispatcher.record()
    dispatcher.record()
    assert (Delivery.objects.get().attempt_count, dispatcher.in_flight) == (1, 0)


@pytest.mark.parametrize(("status", "recorded"), [(200, 1), (500, 0)])
def test_after_losing_the_lease_only_a_success_is_recorded(answered, receiver, status, recorded):
    receiver.respond = lambda _: Response(status)
    dispatcher = answered()
    Endpoint.objects.update(worker="successor")
    dispatcher.record()
    assert Attempt.objects.count() == recorded
    assert Endpoint.objects.get().failure_count == 0


def test_a_worker_that_froze_after_checking_its_lease_sends_nothing(
    answered, receiver, monkeypatch, caplog
):
    def check_then_freeze(*args, check=reading.read_fronts):
        standings = check(*args)
        time.sleep(0.3)
        return standings

    monkeypatch.setattr(job, "STALE_AFTER", 0.25)
    monkeypatch.setattr(reading, "read_fronts", check_then_freeze)
    answered()
    assert not receiver.requests
    assert "Reading the queue took too long" in caplog.text


def test_an_endpoint_leaves_the_pool_of_the_untried_with_its_first_answer(answered):
    dispatcher = answered()
    [own] = dispatcher.scheduler.lanes.values()
    assert own.pace is Pace.UNTRIED
    dispatcher.record()
    assert own.pace in (Pace.QUICK, Pace.SLOW)


def test_a_request_is_not_sent_late_because_the_next_ones_profile_blocked(
    ping, subscribe, receiver, configure, monkeypatch
):
    builds = count(1)

    class BlocksOnce(Standard):
        def body(self, message, now):
            time.sleep(1.1 if (number := next(builds)) == 2 else 0)
            return b'{"build": %d}' % number

    monkeypatch.setattr(job, "STALE_AFTER", 1)
    configure(PROFILES={"standard": BlocksOnce()})
    subscribe()
    subscribe()
    ping.emit({})
    assert deliver_due() == 2
    assert min(request.json()["build"] for request in receiver.requests) > 2


def test_a_worker_stops_signing_with_an_old_secret_when_it_expires(
    ping, subscribe, receiver, dispatcher, monkeypatch
):
    subscriptions.rotate_secret(subscribe().subscription)
    for hours in (0, 25):
        monkeypatch.setattr(clock, "ahead", timedelta(hours=hours))
        ping.emit({})
        dispatcher.heartbeat.beat()
        dispatcher.scheduler.rewind(finding.everywhere())
        dispatcher.feed()
        dispatcher.record()
    signatures = [request.headers["webhook-signature"].split() for request in receiver.requests]
    assert list(map(len, signatures)) == [2, 1]


def test_a_secret_that_expires_while_its_delivery_waits_does_not_sign(
    ping, subscribe, receiver, monkeypatch
):
    def read_slowly(deliveries, read=reading.read_payloads):
        time.sleep(max((expires_at - clock.now()).total_seconds() + 0.1, 0))
        read(deliveries)

    subscriptions.rotate_secret(subscribe().subscription)
    ping.emit({})
    expires_at = clock.now() + timedelta(seconds=1)
    Secret.objects.exclude(expires_at=None).update(expires_at=expires_at)
    monkeypatch.setattr(reading, "read_payloads", read_slowly)
    assert deliver_due() == 1
    [request] = receiver.requests
    assert len(request.headers["webhook-signature"].split()) == 1


@pytest.fixture
def gathering_for_ever(monkeypatch):
    monkeypatch.setattr("django_webhooks.worker.dispatcher.GATHER", 3600)
    monkeypatch.setattr("django_webhooks.worker.dispatcher.GATHER_IN_A_HURRY", 3600)
    monkeypatch.setattr("django_webhooks.worker.dispatcher.SECONDS_A_REQUEST", 3600)


@pytest.mark.parametrize(("status", "recorded"), [(200, 0), (429, 1)])
def test_successes_gather_but_a_failure_is_recorded_before_the_next_read(
    answered, receiver, gathering_for_ever, status, recorded
):
    receiver.respond = lambda _: Response(status)
    answered().record_when_due()
    assert Attempt.objects.count() == recorded


def test_a_success_does_not_gather_while_a_backlog_waits_for_its_place(
    ping, subscribe, dispatcher, gathering_for_ever
):
    subscribe(max_in_flight=1)
    ping.emit_many([{}] * 2)
    dispatcher.scheduler.rewind(finding.everywhere())
    dispatcher.feed()
    dispatcher.record_when_due()
    assert Attempt.objects.count() == 1


def test_a_later_event_is_read_without_a_new_lease_or_its_settings(
    answered, ping, receiver, django_assert_num_queries
):
    dispatcher = answered()
    ping.emit({})
    with django_assert_num_queries(1 if connection.vendor == "postgresql" else 2):
        dispatcher.scheduler.notice(list(dispatcher.scheduler.lanes))
        dispatcher.feed()
    assert len(receiver.requests) == 2


def test_a_subscription_that_stops_pushing_is_no_trouble_to_its_worker(answered, caplog):
    dispatcher = answered()
    dispatcher.record()
    [lane] = dispatcher.scheduler.lanes.values()
    subscriptions.update(Subscription.objects.get(), mode="POLLING", url="")
    dispatcher.scheduler.notice([lane.id])
    dispatcher.feed()
    dispatcher.feed()
    assert not lane.is_due
    assert "Deliveries are waiting" not in caplog.text
