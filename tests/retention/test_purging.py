import threading
from datetime import timedelta

import pytest
from django.db import connection, transaction

from django_webhooks import deliveries, subscriptions
from django_webhooks.models import (
    Attempt,
    BulkResend,
    Delivery,
    Event,
    Status,
    Subscription,
    clock,
)
from django_webhooks.retention import batches, purge
from django_webhooks.worker import deliver_due
from tests.support.clockwork import deliver_all
from tests.support.later import later
from tests.support.receiver import Response


def stored():
    return Event.objects.count(), Delivery.objects.count(), Attempt.objects.count()


def purge_after(**delta):
    with later(**delta):
        return purge()


def test_what_was_delivered_goes_after_the_retention_and_not_before(subscribe, ping):
    for _ in range(5):
        subscribe()
    ping.emit_many([{}] * 4)
    deliver_due()

    purge_after(days=29)
    assert stored() == (4, 20, 20)

    purged = purge_after(days=31)
    assert stored() == (0, 0, 0)
    assert (purged.events, purged.deliveries, purged.attempts) == (4, 20, 20)
    assert purged.finished


def test_an_event_stays_while_one_of_its_deliveries_has_not_arrived(subscribe, ping, receiver):
    subscribe()
    broken = subscribe("/broken").subscription
    receiver.respond = lambda request: Response(500 if request.path == "/broken" else 200)
    ping.emit({})
    deliver_all()

    purge_after(days=3000)

    assert Delivery.objects.get().subscription == broken
    assert stored() == (1, 1, broken.get_profile().max_attempts)


def test_the_operator_can_limit_what_never_arrived(subscribe, ping, configure):
    configure(UNDELIVERED_RETENTION=timedelta(days=90))
    subscribe(mode="POLLING", url=None)
    subscriptions.pause(subscribe().subscription)
    ping.emit({})

    purge_after(days=89)
    assert stored() == (1, 2, 0)
    purge_after(days=91)
    assert stored() == (0, 0, 0)


def test_the_shorter_limit_does_not_apply_to_the_other_kind(subscribe, ping, configure):
    configure(UNDELIVERED_RETENTION=timedelta(days=1))
    subscribe(mode="POLLING", url=None)
    subscribe()
    ping.emit({})
    deliver_due()

    purge_after(days=2)

    assert Delivery.objects.get().status == Status.DELIVERED


def test_a_push_that_is_still_coming_is_never_purged(subscribe, ping, configure):
    configure(UNDELIVERED_RETENTION=timedelta(days=1))
    subscribe(mode="BOTH")
    ping.emit({})
    Delivery.objects.update(acknowledged_at=clock.now(), offer=None)
    ping.emit({})

    purge_after(days=31)

    assert stored() == (2, 2, 0)


def test_what_was_polled_from_a_stopped_url_does_not_pile_up(subscribe, ping):
    subscriptions.pause(subscribe().subscription)
    ping.emit({})
    Delivery.objects.update(acknowledged_at=clock.now(), offer=None)

    purge_after(days=31)

    assert stored() == (0, 0, 0)


def test_a_pushed_event_goes_in_both_mode_though_nobody_acknowledged_it(subscribe, ping):
    subscribe(mode="BOTH")
    ping.emit({})
    deliver_due()

    purge_after(days=31)

    assert stored() == (0, 0, 0)


@pytest.mark.parametrize("field", ["last_attempt_at", "delivered_at", "acknowledged_at"])
def test_the_retention_counts_from_the_last_thing_that_happened(subscribe, ping, field):
    subscribe()
    ping.emit({})
    deliver_due()
    Delivery.objects.update(**{field: clock.now() + timedelta(days=20)})

    assert purge_after(days=49).deliveries == 0
    assert purge_after(days=51).deliveries == 1


def test_what_was_just_resent_stays_even_on_a_paused_url(subscribe, ping):
    subscription = subscribe().subscription
    ping.emit({})
    deliver_due()
    subscriptions.pause(subscription)
    deliveries.resend(Delivery.objects.all())

    purge_after(days=31)

    assert stored() == (1, 1, 1)


def test_a_bulk_resend_keeps_its_deliveries_until_it_is_done(subscribe, ping, receiver, configure):
    configure(UNDELIVERED_RETENTION=timedelta(days=1))
    subscription = subscribe().subscription
    receiver.respond = lambda request: Response(500)
    ping.emit({})
    deliver_all()
    deliveries.resend_failed(subscription, clock.now() - timedelta(hours=1))

    assert purge_after(days=31).deliveries == 0
    assert BulkResend.objects.exists()

    BulkResend.objects.update(finished_at=clock.now())
    assert purge_after(days=31).deliveries == 1
    assert not BulkResend.objects.exists()


def test_a_failed_test_event_goes(subscribe, receiver):
    receiver.respond = lambda request: Response(500)
    deliveries.send_test(subscribe().subscription)
    deliver_due()

    purge_after(days=31)

    assert stored() == (0, 0, 0)


def test_an_attempt_recorded_after_its_delivery_was_purged_goes_too(subscribe, ping):
    subscribe()
    ping.emit({})
    deliver_due()
    Delivery.objects.all().delete()

    purge_after(days=31)

    assert stored() == (0, 0, 0)


def test_short_runs_get_past_the_rows_that_are_kept(subscribe, ping):
    subscribe(tenant="absent", mode="POLLING", url=None)
    subscribe(tenant="present")
    ping.emit_many([{}] * 9, tenant="absent")
    ping.emit({}, tenant="present")
    deliver_due()

    with later(days=31):
        runs = [purge(seconds=0) for _ in range(4)]

    assert [(run.deliveries, run.finished) for run in runs] == [(0, False)] * 3 + [(1, True)]
    assert stored() == (9, 9, 0)


def test_the_schedule_does_not_read_kept_rows_again_at_every_run(subscribe, ping):
    subscribe(mode="POLLING", url=None)
    ping.emit_many([{}] * 9)
    first, second = [], []

    with later(days=31):
        purge(when_due=True, progress=first.append)
        purge(when_due=True, progress=second.append)

    assert (len(first), len(second)) == (2, 0)


@pytest.mark.parametrize(("keep", "events"), [("tenants", 8), ("wanted", 1)])
def test_a_deleted_subscription_loses_its_history_and_later_its_row(
    subscribe, ping, configure, keep, events
):
    configure(KEEP_EVENTS=keep)
    deleted = subscribe().subscription
    ping.emit_many([{}] * 7)
    kept = subscribe().subscription
    ping.emit({})
    deliveries.send_test(deleted)
    deliver_due()
    subscriptions.delete(deleted)

    purge()
    assert stored() == (events, 1, 1)
    assert Subscription.objects.count() == 2

    assert purge_after(hours=2).subscriptions == 1
    assert Subscription.objects.get() == kept


def test_a_delivery_committed_after_its_subscription_was_purged_goes(subscribe, ping):
    subscribe()
    ping.emit({})
    Subscription.objects.all().delete()

    purge_after(days=31)

    assert stored() == (0, 0, 0)


def test_a_delivery_resent_after_it_was_chosen_is_spared(subscribe, ping, monkeypatch):
    subscribe()
    ping.emit({})
    deliver_due()
    delete = batches.delete_deliveries

    def resend_first(*arguments):
        deliveries.resend(Delivery.objects.all())
        delete(*arguments)

    monkeypatch.setattr(batches, "delete_deliveries", resend_first)
    purge_after(days=31)

    assert stored() == (1, 1, 1)


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite has one writer")
def test_the_purge_steps_round_a_resend_in_progress(
    transactional_db, subscribe, ping, configure, monkeypatch
):
    monkeypatch.setattr(batches, "BATCH", 500)
    configure(RETENTION=timedelta(0))
    subscribe()
    ping.emit({})
    deliver_due()
    outcome = []

    def purge_elsewhere():
        outcome.append(purge())
        connection.close()

    with transaction.atomic():
        deliveries.resend(Delivery.objects.all())
        thread = threading.Thread(target=purge_elsewhere)
        thread.start()
        thread.join(30)
        assert outcome

    assert stored() == (1, 1, 1)


def test_what_was_queued_during_a_switch_to_polling_goes_once_acknowledged(subscribe, ping):
    subscription = subscribe().subscription
    ping.emit_many([{}] * 2)
    Subscription.objects.update(mode="POLLING")
    first = subscription.deliveries.earliest("pk")
    Delivery.objects.filter(pk=first.pk).update(acknowledged_at=clock.now())

    purge_after(days=31)

    assert stored() == (1, 1, 0)
    assert Delivery.objects.get() != first


@pytest.mark.parametrize(("days", "rests"), [(31, True), (33, connection.vendor == "sqlite")])
def test_a_purge_rests_between_batches_until_it_has_fallen_behind(
    subscribe, ping, monkeypatch, days, rests
):
    subscribe()
    ping.emit_many([{}] * 10)
    deliver_due()
    pauses = []
    monkeypatch.setattr(batches.time, "sleep", pauses.append)

    assert purge_after(days=days).deliveries == 10
    assert bool(pauses) == rests
