"""Who may send to a subscription, as workers come, go and die."""

from datetime import timedelta

import pytest
from django.db import connection, transaction

from django_webhooks.models import Endpoint, Worker, clock, database
from django_webhooks.models.worker import LEASE
from django_webhooks.queue import finding, leases, reading, rows
from django_webhooks.worker import scheduler
from django_webhooks.worker.heartbeat import Heartbeat
from django_webhooks.worker.scheduler import Scheduler
from tests.support.threads import together

pytestmark = pytest.mark.django_db


@pytest.fixture
def id_(subscribe, ping):
    """Of a subscription that has a delivery due."""
    subscription = subscribe().subscription
    ping.emit({})
    return subscription.pk


@pytest.fixture
def wait(monkeypatch):
    def wait(seconds):
        monkeypatch.setattr(clock, "ahead", clock.ahead + timedelta(seconds=seconds))

    return wait


def start():
    heartbeat = Heartbeat(takes_share=True)
    heartbeat.beat()
    return heartbeat


def claims(heartbeat, id_):
    return leases.claim([id_], heartbeat.worker, heartbeat.now()) == [id_]


def may_read(heartbeat, id_):
    return id_ in reading.read_fronts([reading.Wanted(id_, reading.START, 1, [])], heartbeat.worker)


def beat_for(seconds, wait, *heartbeats):
    for _ in range(seconds):
        wait(1)
        for heartbeat in heartbeats:
            heartbeat.beat()


def test_the_heartbeat_alone_keeps_a_lease(id_, wait):
    holder, other = start(), start()
    assert claims(holder, id_)
    beat_for(LEASE.seconds * 2, wait, holder, other)
    assert not claims(other, id_)
    assert may_read(holder, id_)
    assert not may_read(other, id_)


def test_a_silent_worker_stops_reading_before_another_takes_over(id_, wait):
    silent, other = start(), start()
    assert claims(silent, id_)
    beat_for((LEASE - leases.MARGIN).seconds, wait, other)
    assert not may_read(silent, id_)
    assert not claims(other, id_)
    beat_for(leases.MARGIN.seconds, wait, other)
    assert claims(other, id_)
    assert other.sharers == [other.worker]


def test_a_worker_that_was_taken_for_dead_does_not_get_its_leases_back(id_, wait):
    frozen, other = start(), start()
    assert claims(frozen, id_)
    beat_for(LEASE.seconds, wait, other)
    frozen.beat()
    assert Worker.objects.count() == 2
    assert not may_read(frozen, id_)


def test_a_worker_that_beats_just_before_its_eviction_stays(wait):
    slow = start()
    [as_last_seen] = leases.roll().peers
    wait(LEASE.seconds)
    slow.beat()
    assert not leases.evict(as_last_seen)


def test_an_outage_of_the_database_ends_no_lease(id_, wait):
    holder, other = start(), start()
    assert claims(holder, id_)
    wait(LEASE.seconds * 4)
    for _ in range(5):
        other.beat()
    assert not claims(other, id_)
    holder.beat()
    assert may_read(holder, id_)


def test_a_worker_that_starts_after_an_outage_gives_the_others_time_to_reconnect(id_, wait):
    holder = start()
    assert claims(holder, id_)
    wait(LEASE.seconds * 4)
    newcomer = start()
    beat_for(1, wait, newcomer)
    assert not claims(newcomer, id_)
    beat_for(1, wait, newcomer)
    assert claims(newcomer, id_)


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite has a single writer")
def test_a_lease_holds_while_its_workers_row_is_being_written(transactional_db, id_):
    holder, other = start(), start()
    assert claims(holder, id_)
    Endpoint.objects.update(leased_until=clock.LONG_AGO)
    with transaction.atomic():
        holder.beat()
        assert together(lambda: claims(other, id_)) == [False]


def test_each_subscription_is_the_share_of_one_worker_and_none_of_a_foreground_one():
    workers = [start() for _ in range(3)]
    Heartbeat(takes_share=False).beat()
    for worker in workers:
        worker.beat()
    assert {sum(worker.is_mine(id_) for worker in workers) for id_ in range(100)} == {1}


def leasing(heartbeat):
    turns = Scheduler(heartbeat)
    turns.rewind(finding.everywhere())
    [lane] = turns.choose(only_answering=False)
    return turns, lane


def test_a_lease_is_handed_over_only_once_nothing_is_in_flight(id_):
    holder = start()
    turns, lane = leasing(holder)
    other = start()
    lane.in_flight[1] = "a job"
    holder.give_up_share()
    turns.reshare()
    turns.hand_over()
    assert not claims(other, id_)
    lane.in_flight.clear()
    turns.hand_over()
    assert claims(other, id_)


def test_an_unused_lease_is_released(id_, monkeypatch):
    turns, lane = leasing(start())
    lane.is_due = False
    turns.release_unused()
    assert Endpoint.objects.get().worker
    monkeypatch.setattr(scheduler, "IDLE_SECONDS", 0)
    turns.release_unused()
    assert (Endpoint.objects.get().worker, turns.lanes) == ("", {})


def test_a_lease_that_its_worker_does_not_know_of_is_released(id_):
    holder = start()
    assert claims(holder, id_)
    Scheduler(holder).release_unused()
    assert claims(start(), id_)


@pytest.mark.skipif(connection.vendor != "postgresql", reason="For PostgreSQL")
def test_only_a_workers_own_transaction_is_ended_when_it_freezes(transactional_db, id_):
    def limit_after_locking():
        with database.atomic():
            leases.lock_endpoints(connection, "subscription_id", "subscription_id = %s", [id_])
            return rows.select(connection, "SHOW idle_in_transaction_session_timeout")[0][0]

    assert limit_after_locking() == "15s"
    with transaction.atomic():
        assert limit_after_locking() == "0"
