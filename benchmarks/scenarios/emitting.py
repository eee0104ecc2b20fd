"""What emitting by hand costs the host's own requests. Nothing delivers meanwhile."""

import time

from benchmarks.harness import workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.results import Row, Target
from benchmarks.shop.webhooks import order_paid
from django_webhooks.models import Delivery

MANY = 10_000
SINGLES = 1000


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
    single = bench.report(Row("`emit`, one by one under autocommit", "events/s", singles))
    target = Target("at least", 10 * single.median, "10 times single emits")
    bench.report(Row(f"`emit_many` of {len(orders):,} events", "events/s", many, target))


def _require_queued(count: int) -> None:
    queued = Delivery.objects.queued().count()
    require(queued == count, f"{queued} deliveries are queued, not {count}.")
