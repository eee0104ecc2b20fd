"""What emitting by hand costs the host's own requests. Nothing delivers meanwhile."""

import time

from benchmarks.harness import workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.results import Row, Target
from benchmarks.shop.webhooks import order_paid
from django_webhooks import subscribe
from django_webhooks.models import Delivery

MANY = 10_000
SINGLES = 1000
SUBSCRIPTIONS = 100
FAN_OUTS = 200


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


def filters(bench: Bench) -> None:
    plain, filtered = [], []
    for _ in bench.runs:
        plain.append(_time_fan_out(bench, with_filters=False))
        filtered.append(_time_fan_out(bench, with_filters=True))
    without = bench.report(Row(f"`emit` to {SUBSCRIPTIONS} subscriptions", "µs", plain))
    target = Target("at most", 1.5 * without.median, "1.5 times")
    bench.report(Row("The same, each with a filter of its own", "µs", filtered, target))


def _time_fan_out(bench: Bench, *, with_filters: bool) -> float:
    """Every filter has two conditions and matches, so that as many rows are written."""
    count, url = bench.scaled(FAN_OUTS, least=20), f"{bench.receiver.origins(1)[0]}/ok/filters"
    with bench.databases.empty():
        for number in range(SUBSCRIPTIONS):
            filter_ = {"id__gte": -number, "store__startswith": "store"} if with_filters else None
            subscribe(tenant="store", url=f"{url}/{number}", filter=filter_)
        warm_up, *orders = ({"id": number, "store": "store"} for number in range(count + 1))
        order_paid.emit(warm_up)
        started = time.perf_counter()
        for order in orders:
            order_paid.emit(order)
        seconds = time.perf_counter() - started
        _require_queued((count + 1) * SUBSCRIPTIONS)
    return seconds / count * 1e6


def _require_queued(count: int) -> None:
    queued = Delivery.objects.queued().count()
    require(queued == count, f"{queued} deliveries are queued, not {count}.")
