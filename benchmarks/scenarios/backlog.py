"""Draining a backlog: beside the peers, and with slow receivers or many subscriptions."""

from benchmarks.harness.bench import Bench
from benchmarks.harness.draining import Drain, drain_empty, rate_row
from benchmarks.harness.results import Target
from benchmarks.peers import bare_transport, celery_webhook, task_per_delivery

ENDPOINTS = 50
BACKLOG = 60_000
TASKS = 6000
CELERY_TASKS = 1000

OURS = "Drain: django-webhooks"
TASK_PER_DELIVERY = "Drain: (a) a django-q2 task per delivery"
CELERY = "Drain: (b) django-webhook on Celery"
BARE = "Drain: (c) the transport alone"


def _ours(bench: Bench) -> Drain:
    return drain_empty(bench, bench.scaled(BACKLOG), endpoints=ENDPOINTS)


def share_of_drain(bench: Bench, share: float) -> Target:
    """Measures the plain drain first, if this run has not."""
    plain = bench.reported(OURS) or bench.report(rate_row(OURS, [_ours(bench) for _ in bench.runs]))
    return Target("at least", share * plain.median, f"{share:.0%} of the drain")


def drain(bench: Bench) -> None:
    ours, tasks, bare = [], [], []
    # In turns, so that a slow minute of the machine falls on all of them.
    for _ in bench.runs:
        ours.append(_ours(bench))
        tasks.append(task_per_delivery.drain(bench, bench.scaled(TASKS), ENDPOINTS))
        bare.append(bare_transport.drain(bench, bench.scaled(BACKLOG), ENDPOINTS))
    peer = bench.report(rate_row(TASK_PER_DELIVERY, tasks))
    bench.report(rate_row(BARE, bare))
    for each in ours:
        each.details["times (a)"] = each.rate / peer.median
    bench.report(rate_row(OURS, ours, Target("at least", 10 * peer.median, "10 times (a)")))


def celery(bench: Bench) -> None:
    drains = [
        celery_webhook.drain(bench, bench.scaled(CELERY_TASKS), ENDPOINTS) for _ in bench.runs
    ]
    bench.report(rate_row(CELERY, drains))


def tune(bench: Bench) -> None:
    for tuning in task_per_delivery.CANDIDATES:
        count = bench.scaled(TASKS)
        drains = [task_per_delivery.drain(bench, count, ENDPOINTS, tuning) for _ in bench.runs]
        bench.report(rate_row(f"(a) with {tuning.workers} workers, bulk {tuning.bulk}", drains))
    for concurrency in celery_webhook.CANDIDATES:
        count = bench.scaled(CELERY_TASKS)
        drains = [celery_webhook.drain(bench, count, ENDPOINTS, concurrency) for _ in bench.runs]
        bench.report(rate_row(f"(b) with {concurrency} processes", drains))
    for threads in bare_transport.CANDIDATES:
        count = bench.scaled(BACKLOG)
        drains = [bare_transport.drain(bench, count, ENDPOINTS, threads) for _ in bench.runs]
        bench.report(rate_row(f"(c) with {threads} threads a process", drains))
