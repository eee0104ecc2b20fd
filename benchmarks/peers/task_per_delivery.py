"""Peer (a): one django-q2 task per delivery, on the ORM broker, with our transport and signing.

It is spared every read: the task carries its payload and secret, and its only query is the insert
of the attempt.
"""

import json
import time
from functools import cache
from itertools import cycle
from typing import NamedTuple

from django.db import transaction
from django_q.brokers import get_broker
from django_q.tasks import async_task

from benchmarks.harness import cluster, draining, processes, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.workload import Subscriber
from benchmarks.peers.posting import post
from django_webhooks.dispatch.job import new_client
from django_webhooks.encoding import encode
from django_webhooks.models import Attempt, clock


class Tuning(NamedTuple):
    workers: int
    bulk: int


# Larger fetches only seem faster, since the first is made before the clock starts.
BEST = Tuning(workers=3, bulk=1000)
CANDIDATES = [Tuning(workers, bulk) for workers in (1, 2, 3, 4, 8) for bulk in (100, 500, 1000)]

_client = cache(new_client)


def deliver(number: int, fields: tuple[int, int, str, str], data: bytes) -> None:
    subscription_id, tenant_id, url, secret = fields
    started_at, started = clock.now(), time.monotonic()
    outcome = post(_client(), url, secret, number, data)
    Attempt.objects.create(
        delivery_id=number,
        subscription_id=subscription_id,
        tenant_id=tenant_id,
        number=1,
        masked_url=url,
        started_at=started_at,
        duration_ms=round((time.monotonic() - started) * 1000),
        status_code=outcome.status,
        reason=outcome.reason,
        response_excerpt=outcome.excerpt,
    )


def drain(bench: Bench, count: int, endpoints: int, tuning: Tuning = BEST) -> draining.Drain:
    options: dict[str, object] = {
        **tuning._asdict(),
        "queue_limit": 2 * tuning.bulk,
        "poll": 0.01,
        "save_limit": -1,
        "recycle": 10**9,
        "log_level": "ERROR",
        "scheduler": False,
        "guard_cycle": 5,
        # No alarm is set and cleared for each task.
        "timeout": None,
        "retry": 3600,
        "ALT_CLUSTERS": {"another": {}},
    }
    # Naming another cluster keeps our own dispatcher out of these workers.
    env = {"BENCH_Q_CLUSTER": json.dumps(options), "BENCH_DELIVERING_CLUSTER": "another"}
    with bench.databases.empty():
        since, subscribers = clock.now(), workload.subscribe(bench.receiver, endpoints)
        _enqueue(subscribers, count)
        bench.receiver.expect(workload.secrets_of(subscribers))
        with processes.logging_to(bench.scratch / "tasks.log", cluster.QCLUSTER, env) as process:
            return draining.watch(bench, process.pid, count, draining.successes_since(since))


def _enqueue(subscribers: list[Subscriber], count: int) -> None:
    broker = get_broker()
    with transaction.atomic():
        for order, to in zip(workload.orders(subscribers, count), cycle(subscribers)):
            fields = to.id, to.tenant_id, to.url, to.secret
            # A function is unpickled faster than django-q finds a dotted path.
            async_task(deliver, order["id"], fields, encode(order).encode(), broker=broker)
