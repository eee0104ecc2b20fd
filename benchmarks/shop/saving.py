"""The saves that are timed, with either app installed. It imports neither."""

import time
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from random import Random

from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from benchmarks.shop.models import Line, Order

LINES = 20
PRICE = Decimal("19.90")


def time_saves(count: int) -> dict[str, float]:
    """Changes the status of `count` orders under autocommit."""
    return _time_each(_pay, Order.objects.bulk_create(_orders(count)))


def time_families(count: int) -> dict[str, float]:
    """Creates `count` orders, each with its lines in one transaction."""
    return _time_each(_place, _orders(count))


def time_transaction(count: int) -> dict[str, float]:
    """Creates `count` orders in one transaction, and keeps none in memory."""
    peak_before, started = _peak_megabytes(), time.perf_counter()
    with transaction.atomic():
        for number in range(count):
            _order(number).save()
    seconds = time.perf_counter() - started
    return {"mean µs": seconds / count * 1e6, "added MB": _peak_megabytes() - peak_before}


def _time_each(save: Callable[[Order], None], orders: Sequence[Order]) -> dict[str, float]:
    """The first half warms the process, and the last order has its queries counted."""
    half = len(orders) // 2
    for order in orders[:half]:
        save(order)
    started = time.perf_counter()
    for order in orders[half:-1]:
        save(order)
    seconds = time.perf_counter() - started
    with CaptureQueriesContext(connection) as queries:
        save(orders[-1])
    return {
        "mean µs": seconds / len(orders[half:-1]) * 1e6,
        "queries": sum(query["sql"] not in ("BEGIN", "COMMIT") for query in queries),
    }


def _orders(count: int) -> list[Order]:
    return [_order(number) for number in range(count)]


def _order(number: int) -> Order:
    """About 1 KB."""
    notes = Random(number).randbytes(450).hex()
    return Order(number=number, customer="A customer", status="new", total=PRICE, notes=notes)


def _pay(order: Order) -> None:
    order.status = "paid"
    order.save()


def _place(order: Order) -> None:
    with transaction.atomic():
        order.save()
        for number in range(LINES):
            Line(order=order, product=f"Product {number}", price=PRICE).save()


def _peak_megabytes() -> float:
    """`getrusage` would give the peak of the process that started this one."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
