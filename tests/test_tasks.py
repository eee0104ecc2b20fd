from datetime import timedelta

import pytest
from django_q.conf import Conf as QConf
from django_q.models import OrmQ

from django_webhooks import deliveries, subscriptions, tasks
from django_webhooks.models import BulkResend, Delivery, Notice, PeriodicJob, Status, clock
from django_webhooks.retention import batches
from django_webhooks.worker import rekeying, upkeep
from django_webhooks.worker.qcluster import broker
from tests.support.receiver import Response


def work_off():
    """Runs the tasks that are on the broker, and those they add. Returns their names."""
    names = []
    while row := OrmQ.objects.order_by("pk").first():
        names.append(row.task["func"].rpartition(".")[2])
        arguments = row.task["args"]
        row.delete()
        getattr(tasks, names[-1])(*arguments)
    return names


@pytest.fixture
def no_time(monkeypatch):
    monkeypatch.setattr(upkeep, "SLICE", 0)
    monkeypatch.setattr(batches, "BATCH", 2)
    monkeypatch.setattr(deliveries, "RESEND_SLICE", 2)


@pytest.fixture
def job(subscribe, ping):
    """A bulk resend of five deliveries, whose task never reached the broker."""
    subscription = subscribe().subscription
    ping.emit_many([{}] * 5)
    Delivery.objects.update(status=Status.FAILED, due_at=None, last_attempt_at=clock.now())
    return deliveries.resend_failed(subscription, clock.now() - timedelta(hours=1))


@pytest.mark.parametrize(("timeout", "seconds"), [(None, 10), (600, 10), (8, 2)])
def test_a_slice_is_well_inside_the_clusters_timeout(monkeypatch, timeout, seconds):
    monkeypatch.setattr(QConf, "TIMEOUT", timeout)
    assert broker.slice_seconds() == seconds


def test_a_bulk_resend_goes_on_in_new_tasks(no_time, job):
    tasks.continue_resend(job.pk)

    assert work_off() == ["continue_resend"] * 2
    assert Delivery.objects.queued().count() == 5


def test_delivering_goes_on_in_a_new_task(subscribe, ping, receiver, monkeypatch):
    monkeypatch.setattr(upkeep, "SLICE", 1)
    receiver.respond = lambda request: Response(delay=1.1)
    subscribe()
    ping.emit({})

    assert tasks.deliver_due() == 1
    assert work_off() == ["deliver_due"]


def test_maintenance_picks_up_what_the_broker_lost(job, mailoutbox):
    subscriptions.update(job.subscription, contact_email="merchant@example.com")
    Notice.objects.create(subscription=job.subscription, kind="failing")

    tasks.maintain()

    assert work_off() == ["send_notices"]
    assert BulkResend.objects.get().queued == 5
    assert len(mailoutbox) == 1


def test_maintenance_goes_on_until_it_is_done(no_time, job):
    subscriptions.delete(job.subscription)

    tasks.maintain()
    tasks.maintain()

    assert work_off() == ["maintain"] * 3
    assert not Delivery.objects.exists()
    assert PeriodicJob.objects.get(pk="maintain").is_due


def test_one_failing_step_does_not_stop_the_others(job, monkeypatch, caplog):
    monkeypatch.setattr(rekeying, "rekey_when_safe", lambda seconds: 1 / 0)
    subscriptions.delete(job.subscription)

    tasks.maintain()

    assert not Delivery.objects.exists()
    assert "ZeroDivisionError" in caplog.text


def test_a_broker_that_is_down_only_makes_work_late(monkeypatch, caplog):
    def refuse(*arguments, **options):
        raise ConnectionRefusedError

    monkeypatch.setattr(broker, "async_task", refuse)

    broker.enqueue("send_notices")

    assert "Could not hand the task send_notices" in caplog.text
