from datetime import timedelta

import pytest
from django.core import checks
from rest_framework.serializers import Serializer

from django_webhooks import deliveries, registry, subscriptions
from django_webhooks.encryption import MISSING_KEY
from django_webhooks.events import failures
from django_webhooks.models import Delivery, Endpoint, Subscription, Worker, clock
from django_webhooks.profiles import Typedit
from django_webhooks.worker import deliver_due, status
from tests.support.receiver import Response

HOUR = timedelta(hours=1)


@pytest.fixture
def worker(db):
    now = clock.database_now()
    return Worker.objects.create(pk="w", host="box", pid=7, started_at=now, seen_at=now + HOUR)


@pytest.fixture
def old_queue(worker, subscribe, ping):
    subscription = subscribe().subscription
    ping.emit_many([{}] * 3)
    Delivery.objects.update(due_at=clock.database_now() - HOUR)
    return subscription


def test_it_is_unhealthy_without_a_live_worker(worker):
    assert status.report().healthy
    Worker.objects.update(seen_at=clock.database_now() - HOUR)

    assert status.report().problems == [
        "Workers delivering: 0 of 1 needed. Start `qcluster`, or `webhooks worker`."
    ]
    assert status.report(min_workers=0).healthy


def test_a_queue_that_nobody_takes_up_is_a_problem(old_queue):
    deliveries.send_test(old_queue)

    report = status.report()

    assert not report.healthy
    assert (report.backlog.due, report.backlog.unattended) == (4, 1)
    assert 3600 <= report.backlog.oldest_due_seconds < 3900
    assert status.report(max_wait=2 * HOUR).healthy


@pytest.mark.parametrize(
    ("field", "shift", "counted"),
    [
        ("paused_at", -1, "stopped"),
        ("disabled_at", -1, "stopped"),
        ("resume_at", 1, "waiting"),
        ("resume_at", 0, "due"),
        ("leased_until", 1, "due"),
        ("last_success_at", 0, "due"),
    ],
)
def test_a_queue_that_is_stopped_waiting_or_being_served_is_not(old_queue, field, shift, counted):
    Endpoint.objects.update(**{field: clock.database_now() + shift * HOUR})

    report = status.report()

    assert report.healthy
    assert getattr(report.backlog, counted) == 3
    assert report.backlog.due + report.backlog.waiting + report.backlog.stopped == 3


def test_a_deleted_subscription_does_not_count(old_queue):
    subscriptions.delete(old_queue)

    report = status.report()

    assert report.healthy
    assert (report.backlog.due, sum(report.subscriptions.values())) == (0, 0)


def test_a_failing_receiver_is_listed_but_is_not_our_problem(worker, subscribe, ping, receiver):
    receiver.respond = lambda request: Response(500)
    subscription = subscribe(profile="typedit").subscription
    ping.emit({})
    deliver_due()

    report = status.report()

    assert report.healthy
    assert report.failing == [status.Failing(subscription.pk, "failing", 1, "server_error")]
    assert (report.backlog.waiting, report.backlog.oldest_due_seconds) == (1, 0)


def test_counts_stop_at_a_limit_and_say_so(old_queue, monkeypatch):
    assert not status.report().backlog.capped
    monkeypatch.setattr(status, "COUNT_LIMIT", 2)

    backlog = status.report().backlog

    assert (backlog.due, backlog.capped) == (2, True)


def test_a_missing_key_or_profile_and_a_workers_troubles_are_each_told_once(
    worker, subscribe, settings, configure
):
    subscribe()
    settings.SECRET_KEY = "another"
    configure(PROFILES={"typedit": Typedit()})
    Worker.objects.update(trouble=f"The proxy cannot be reached\n{MISSING_KEY}")

    assert status.report().problems == [
        MISSING_KEY,
        "The profile 'standard' is not in WEBHOOKS['PROFILES'].",
        "The proxy cannot be reached",
    ]


def test_what_was_queued_during_a_switch_to_polling_awaits_no_worker(old_queue):
    Subscription.objects.update(mode="POLLING")

    report = status.report()

    assert report.healthy
    assert report.backlog.due == 0


def test_it_says_only_that_sending_is_off(old_queue, configure):
    configure(SEND=False)
    Worker.objects.all().delete()

    [problem] = status.report().problems

    assert "WEBHOOKS['SEND']" in problem


def test_a_renamed_type_is_named_with_the_subscriptions_that_ask_for_it(worker, subscribe, declare):
    declare("invoice.sent")
    declare("invoice.paid")
    subscription = subscribe(events=["invoice.sent", "invoice.*"]).subscription
    assert status.report().healthy

    del registry.declarations["invoice.sent"]

    [problem] = status.report().problems
    assert problem.startswith("'invoice.sent' matches no event type")
    assert problem.endswith(f"#{subscription.pk}.")
    assert subscription.unmatched_events == ["invoice.sent"]
    found = checks.run_checks(tags=["webhooks"], databases=["default"])
    assert [check.msg for check in found if check.id == "django_webhooks.W050"] == [problem]


def test_an_event_lost_after_the_hosts_commit_is_a_problem(worker, ping):
    failures.report(ping, "shop.order:7", KeyError("total"))

    [problem] = status.report().problems

    assert problem.startswith("Could not emit test.ping for shop.order:7")


def test_a_removed_version_that_is_still_taken_is_named(worker, subscribe, declare):
    declare("invoice.sent", serializer={"1": Serializer, "2": Serializer})
    subscribe(version="1")
    del registry.declarations["invoice.sent"]
    declare("invoice.sent", serializer={"2": Serializer})

    [problem] = status.report().problems

    assert "Version '1' of invoice.sent" in problem
    found = checks.run_checks(tags=["webhooks"], databases=["default"])
    assert [check.msg for check in found if check.id == "django_webhooks.W051"] == [problem]
