"""Real `qcluster` processes, real TLS."""

import os
import signal
import threading
from datetime import timedelta
from itertools import groupby
from uuid import uuid4

import psutil
import pytest
from django_q.models import OrmQ
from django_q.tasks import async_task

from django_webhooks import deliveries, registry, subscriptions
from django_webhooks.models import Delivery, Endpoint, PeriodicJob, Status, Worker, clock
from django_webhooks.profiles import MeuPedido, Standard, Typedit
from tests.support.receiver import Response, hang
from tests.support.verifiers import verify_meupedido, verify_standard, verify_typedit
from tests.support.waiting import eventually

pytestmark = pytest.mark.django_db(transaction=True)

TASKS = "tests.worker.host_tasks"
SOON = [timedelta(seconds=0.3)] * 5


def all_delivered():
    return not Delivery.objects.exclude(status=Status.DELIVERED).exists()


def test_every_profile_is_signed_and_retried_by_a_busy_worker_with_an_emptied_broker(
    ping, subscribe, receiver, configure, start_cluster, tmp_path
):
    configure(
        PROFILES={
            "standard": Standard(retry_delays=SOON),
            "typedit": Typedit(retry_delays=SOON),
            "meupedido": MeuPedido(retry_delays=SOON),
        }
    )
    checks = {"standard": verify_standard, "typedit": verify_typedit, "meupedido": verify_meupedido}
    secrets = {name: subscribe(f"/{name}", tenant="t", profile=name).secret for name in checks}
    receiver.respond = lambda request: Response(
        200 if sum(other.path == request.path for other in receiver.requests) > 1 else 500
    )
    start_cluster()
    async_task(f"{TASKS}.spin_until", str(tmp_path / "done"))
    eventually((tmp_path / "done.started").exists)
    ping.emit({"text": "Pão 🧀 <&> \u2028"}, tenant="t")
    order = {"orderId": uuid4(), "orderURL": "https://example.com/1"}
    registry.declarations["CREATED"].emit(order, tenant="t")
    OrmQ.objects.all().delete()
    eventually(all_delivered)
    assert len(receiver.requests) == 6
    for request in receiver.requests:
        name = request.path[1:]
        assert checks[name](secrets[name], request.headers, request.body)


def test_clusters_share_the_work_and_send_nothing_twice(ping, subscribe, receiver, start_cluster):
    for number in range(12):
        subscribe(f"/{number}")
    clusters = [start_cluster(workers=2), start_cluster()]
    ping.emit_many([{}] * 30)
    holders = Endpoint.objects.exclude(worker="").values_list("worker", flat=True)
    eventually(lambda: ping.emit({}) and len(set(holders.all())) == 3)
    clusters[0].stop()
    ping.emit_many([{}] * 10)
    eventually(all_delivered)
    sent = [(request.path, request.headers["webhook-id"]) for request in receiver.requests]
    assert len(sent) == len(set(sent)) == Delivery.objects.count()


def test_cap_rate_and_order_hold_across_two_clusters_and_a_crash(
    ping, subscribe, receiver, ca, configure, start_cluster
):
    configure(PROFILES={"standard": Standard(retry_delays=SOON)})
    with type(receiver)(ca) as capped, type(receiver)(ca) as limited:
        capped.respond = lambda _: Response(delay=0.15)
        receiver.respond = lambda _: Response(200 if len(receiver.requests) % 7 else 500, delay=0.1)
        subscribe(url=capped.url(), max_in_flight=2)
        subscribe(url=limited.url(), rate_limit=8)
        ordered = subscribe(ordered=True).subscription
        clusters = [start_cluster(), start_cluster()]
        ping.emit_many({"n": n} for n in range(30))
        receiver.wait_for(8, timeout=30)
        holder = Worker.objects.get(pk=Endpoint.objects.get(pk=ordered.pk).worker)
        next(cluster for cluster in clusters if holder.pid in cluster.worker_pids).kill()
        eventually(all_delivered, timeout=90)
    assert capped.peak_concurrency == 2
    times = [request.monotonic for request in limited.requests]
    assert all(later - earlier >= 1 for earlier, later in zip(times, times[8:], strict=False))
    arrived = (request.json()["data"]["n"] for request in receiver.requests)
    assert [number for number, _ in groupby(arrived)] == list(range(30))


def test_a_killed_workers_successor_sends_its_request_again(
    ping, subscribe, receiver, start_cluster
):
    subscribe()
    cluster = start_cluster()
    receiver.respond = lambda _: hang()
    event = ping.emit({})
    receiver.wait_for(1)
    receiver.respond = lambda _: Response()
    os.kill(cluster.worker_pids[0], signal.SIGKILL)
    # The test above waits for a lease to end.
    Worker.objects.filter(pk=Endpoint.objects.get().worker).update(seen_at=clock.LONG_AGO)
    Endpoint.objects.update(leased_until=clock.LONG_AGO)
    eventually(all_delivered)
    assert [request.headers["webhook-id"] for request in receiver.requests] == [str(event.id)] * 2
    assert Delivery.objects.get().attempt_count == 1


def test_a_rotation_applies_to_the_very_next_event(ping, subscribe, receiver, start_cluster):
    subscription = subscribe(profile="typedit").subscription
    start_cluster()
    for count in range(1, 6):
        secret = subscriptions.rotate_secret(subscription)
        ping.emit({})
        request = receiver.wait_for(count)[-1]
        assert verify_typedit(secret, request.headers, request.body)


@pytest.mark.parametrize("limit", [{"recycle": 1}, {"max_rss": 1}, {"timeout": 1}])
def test_the_end_of_a_django_q_worker_does_not_touch_delivery(
    ping, subscribe, receiver, start_cluster, tmp_path, limit
):
    subscribe()
    answer = threading.Event()
    receiver.respond = lambda _: answer.wait(60) and Response()
    cluster = start_cluster(q={"scheduler": False, **limit})
    ping.emit({})
    receiver.wait_for(1)
    before = cluster.worker_pids
    for _ in range(2):
        async_task("time.sleep", 5 if "timeout" in limit else 0)
    eventually(lambda: cluster.log.count("ready for work") >= 3)
    answer.set()
    eventually(all_delivered)
    assert (len(receiver.requests), cluster.worker_pids) == (1, before)


def test_a_cluster_stops_only_after_its_requests_even_with_no_worker_left(
    ping, subscribe, receiver, start_cluster
):
    subscribe()
    receiver.respond = lambda _: Response(delay=4)
    cluster = start_cluster(q={"recycle": 1})
    async_task("time.sleep", 2)
    eventually(lambda: "processing" in cluster.log)
    ping.emit({})
    receiver.wait_for(1)
    cluster.stop()
    assert all_delivered()
    assert not Worker.objects.exists()


def test_a_shared_cluster_runs_two_processes_that_do_not_outlive_it(start_cluster):
    cluster = start_cluster(workers=4)
    processes = [psutil.Process(pid) for pid in cluster.worker_pids]
    started = psutil.Process(cluster.process.pid).children(recursive=True)
    assert [each for each in started if "worker" in each.cmdline()] in (processes, processes[::-1])
    assert len(processes) == 2
    cluster.process.kill()
    eventually(lambda: not Worker.objects.exists())
    eventually(lambda: all(map(has_ended, processes)))


def has_ended(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_only_the_named_cluster_delivers(configure, start_cluster):
    configure(CLUSTER="webhooks")
    q = {"ALT_CLUSTERS": {"webhooks": {}}}
    start_cluster(q=q, delivers=False)
    dedicated = start_cluster(q=q, name="webhooks")
    assert [Worker.objects.get().pid] == dedicated.worker_pids


def test_the_name_option_delivers_and_warns(ping, subscribe, configure, start_cluster):
    configure(CLUSTER="webhooks")
    subscribe()
    ping.emit({})
    command = ["qcluster", "--name", "webhooks"]
    cluster = start_cluster(q={"ALT_CLUSTERS": {"webhooks": {}}}, command=command)
    eventually(all_delivered)
    eventually(PeriodicJob.objects.filter(pk="expire events").exists)
    assert "Q_CLUSTER_NAME=webhooks" in cluster.log


def test_the_worker_command_delivers_and_maintains_without_django_q(
    ping, subscribe, receiver, settings, start_cluster
):
    subscription = subscribe().subscription
    ping.emit({})
    Delivery.objects.update(status=Status.FAILED, due_at=None, last_attempt_at=clock.now())
    apps = [app for app in settings.INSTALLED_APPS if app != "django_q"]
    worker = start_cluster(command=["webhooks", "worker"], overrides={"INSTALLED_APPS": apps})
    receiver.respond = lambda _: Response(delay=2)
    deliveries.resend_failed(subscription, clock.now() - timedelta(hours=1))
    receiver.wait_for(1, timeout=30)
    eventually(PeriodicJob.objects.filter(pk="expire events").exists)
    worker.stop()
    assert (all_delivered(), worker.process.returncode) == (True, 0)


def test_a_sync_task_starts_no_process():
    async_task("time.time", sync=True)
    assert "webhooks-watch" not in [thread.name for thread in threading.enumerate()]
