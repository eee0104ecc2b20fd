from datetime import timedelta

import pytest
from django.utils import timezone
from django_q.conf import Conf as QConf
from django_q.models import OrmQ, Schedule, Task
from django_q.scheduler import scheduler
from django_q.signals import post_spawn

from django_webhooks import subscriptions, tasks
from django_webhooks.models import AT_ONCE, Delivery, PeriodicJob
from django_webhooks.worker import upkeep
from django_webhooks.worker.qcluster import schedule
from tests.support.threads import together
from tests.support.waiting import eventually


def test_workers_that_start_together_install_one_schedule(transactional_db):
    together(*[schedule.install] * 4)

    assert Schedule.objects.get().func == "django_webhooks.tasks.maintain"


def test_it_follows_the_cluster_setting_and_keeps_an_edited_interval(db, configure):
    schedule.install()
    Schedule.objects.update(minutes=1)

    for cluster in ("webhooks", None):
        configure(CLUSTER=cluster)
        schedule.install()
        assert Schedule.objects.values_list("cluster", "minutes").get() == (cluster, 1)


def test_a_sync_task_in_a_web_process_installs_nothing(db, monkeypatch):
    started = []
    monkeypatch.setattr(schedule, "Thread", lambda **options: started.append(options))

    post_spawn.send(sender="django_q", proc_name="web")

    assert not started


def test_missed_runs_are_not_replayed(transactional_db):
    schedule.install()
    Schedule.objects.update(next_run=timezone.now() - timedelta(days=3))

    scheduler()
    tasks.maintain()
    scheduler()

    assert OrmQ.objects.count() == 1


def test_only_one_chain_of_tasks_goes_on(db):
    first = upkeep.take_turn(None)
    assert upkeep.take_turn(None) is None
    second = upkeep.take_turn(first.turn)
    assert upkeep.take_turn(first.turn) is None

    PeriodicJob.objects.update(due_at=AT_ONCE)
    assert upkeep.take_turn(None)
    assert upkeep.take_turn(second.turn) is None


def test_a_cluster_installs_and_runs_it_and_saves_no_task(
    start_cluster, subscribe, ping, configure
):
    configure(CLUSTER="webhooks")
    subscription = subscribe(mode="POLLING", url=None).subscription
    ping.emit({})
    subscriptions.delete(subscription)
    cluster = start_cluster(workers=2, name="webhooks", q={"ALT_CLUSTERS": {"webhooks": {}}})
    eventually(Schedule.objects.filter(cluster="webhooks").exists)

    # The cluster's own scheduler would take 30 s to look.
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(QConf, "CLUSTER_NAME", "webhooks")
        scheduler()
    eventually(lambda: not Delivery.objects.exists())
    cluster.stop()

    assert Schedule.objects.count() == 1
    assert not Task.objects.exists()


def test_it_runs_on_a_main_cluster_that_has_a_cluster_name(transactional_db, settings, monkeypatch):
    settings.Q_CLUSTER = {**settings.Q_CLUSTER, "cluster_name": "main"}
    monkeypatch.setattr(QConf, "CLUSTER_NAME", "main")
    schedule.install()

    scheduler()

    assert OrmQ.objects.get().key == "main"
