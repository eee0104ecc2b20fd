"""The saves that are timed, with either app installed. It imports neither."""

import time
from collections.abc import Callable, Sequence
from decimal import Decimal
from pathlib import Path
from random import Random
from tempfile import TemporaryFile

from django.db import connection, transaction
from django.db.models.signals import post_save
from django.test.utils import CaptureQueriesContext

from benchmarks.shop.models import Line, Order

LINES = 20
PRICE = Decimal("19.90")
ROUND_TRIPS = "round trips"


def add_receiver() -> None:
    """It does nothing, but an app cannot know that it will not write."""
    post_save.connect(lambda **arguments: None, sender=Order, weak=False)


def time_saves(count: int) -> dict[str, float]:
    """Changes the status of `count` orders under autocommit."""
    return _time_each(_pay, Order.objects.bulk_create(new_orders(count)))


def time_families(count: int) -> dict[str, float]:
    """Creates `count` orders, each with its lines in one transaction."""
    return _time_each(_place, new_orders(count))


def time_transaction(count: int) -> dict[str, float]:
    """Creates `count` orders in one transaction, and keeps none in memory."""
    peak_before, started = peak_megabytes(), time.perf_counter()
    with transaction.atomic():
        for number in range(count):
            _order(number).save()
    seconds = time.perf_counter() - started
    return {"mean µs": seconds / count * 1e6, "added MB": peak_megabytes() - peak_before}


def _time_each(save: Callable[[Order], None], orders: Sequence[Order]) -> dict[str, float]:
    """The first half warms the process, and the last two orders are saved to be counted."""
    half = len(orders) // 2
    for order in orders[:half]:
        save(order)
    started = time.perf_counter()
    for order in orders[half:-2]:
        save(order)
    seconds = time.perf_counter() - started
    with CaptureQueriesContext(connection) as queries:
        save(orders[-2])
    return {
        "mean µs": seconds / len(orders[half:-2]) * 1e6,
        "queries": sum(query["sql"] not in ("BEGIN", "COMMIT") for query in queries),
        ROUND_TRIPS: _round_trips(save, orders[-1]),
    }


def _round_trips(save: Callable[[Order], None], order: Order) -> int:
    """Read from libpq's trace, which also has what is sent past Django's cursors."""
    libpq = connection.connection.pgconn
    with TemporaryFile("w+") as trace:
        libpq.trace(trace.fileno())
        save(order)
        libpq.untrace()
        trace.seek(0)
        return trace.read().count("\tReadyForQuery")


def new_orders(count: int) -> list[Order]:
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


def peak_megabytes() -> float:
    """`getrusage` would give the peak of the process that started this one."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) * 1024 / 1e6
