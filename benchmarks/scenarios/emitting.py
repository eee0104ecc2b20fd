"""What emitting costs the host's own requests. No worker runs meanwhile."""

import json
import sys
import time
from collections.abc import Sequence
from typing import cast

from benchmarks.harness import processes, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.results import Row, Target, medians
from benchmarks.peers import celery_webhook
from benchmarks.shop.webhooks import order_paid
from django_webhooks import subscribe
from django_webhooks.models import Delivery

SAVES = 1000
MANY = 10_000
SINGLES = 1000


def save(bench: Bench) -> None:
    count = bench.scaled(SAVES, least=100)
    plain, peer, ours, with_fields, unwanted = [], [], [], [], []
    for _ in bench.runs:
        plain.append(_time_saves(bench, count, bound=False, subscribed=False))
        peer.append(celery_webhook.time_saves(bench, count))
        ours.append(_time_saves(bench, count))
        with_fields.append(_time_saves(bench, count, fields=["status"]))
        unwanted.append(_time_saves(bench, count, subscribed=False))

    def report(name: str, runs: Sequence[dict[str, float]], target: Target | None = None) -> Row:
        means = [run.pop("mean µs") for run in runs]
        return bench.report(Row(name, "µs", means, target, medians(runs)))

    report("Save: no webhooks app", plain)
    no_slower = Target("at most", report("Save: (b) django-webhook", peer).median, "as (b)")
    report("Save and emit: one subscriber", ours, no_slower)
    report("Save and emit: one subscriber, with fields", with_fields, no_slower)
    report("Save and emit: no subscriber", unwanted)
    added = [run["queries"] - base["queries"] for run, base in zip(unwanted, plain, strict=True)]
    name = "Save and emit: no subscriber, added to the save"
    bench.report(Row(name, "queries", added, Target("at most", 1, "BEGIN and COMMIT aside")))


def _time_saves(
    bench: Bench,
    count: int,
    *,
    bound: bool = True,
    subscribed: bool = True,
    fields: list[str] | None = None,
) -> dict[str, float]:
    job = json.dumps({"count": count, "bound": bound, "fields": fields})
    with bench.databases.empty():
        if subscribed:
            subscribe(url=f"{bench.receiver.origins(1)[0]}/ok/save/0")
        output = processes.output_of([sys.executable, "-m", "benchmarks.shop.save", job])
        _require_queued(count if subscribed else 0)
    return cast("dict[str, float]", json.loads(output))


def emit_many(bench: Bench) -> None:
    singles, many = [], []
    for _ in bench.runs:
        with bench.databases.empty():
            subscribers = workload.subscribe(bench.receiver, 1)
            few = list(workload.orders(subscribers, bench.scaled(SINGLES)))
            orders = list(workload.orders(subscribers, bench.scaled(MANY)))
            order_paid.emit(few[0])
            started = time.perf_counter()
            for order in few:
                order_paid.emit(order)
            halfway = time.perf_counter()
            order_paid.emit_many(orders)
            many.append(len(orders) / (time.perf_counter() - halfway))
            singles.append(len(few) / (halfway - started))
            _require_queued(1 + len(few) + len(orders))
    single = bench.report(Row("emit: one by one, under autocommit", "events/s", singles))
    target = Target("at least", 10 * single.median, "10 times single emits")
    bench.report(Row(f"emit_many: {len(orders):,} events", "events/s", many, target))


def _require_queued(count: int) -> None:
    queued = Delivery.objects.queued().count()
    require(queued == count, f"{queued} deliveries are queued, not {count}.")
