"""The saves that are timed, with either app installed. It imports neither."""

import time
from decimal import Decimal
from random import Random
from statistics import median

from django.db import connection
from django.test.utils import CaptureQueriesContext

from benchmarks.shop.models import Order


def new_orders(count: int) -> list[Order]:
    """About 1 KB each. Creating them in bulk sends no signal."""
    random = Random(0)
    return Order.objects.bulk_create(
        Order(
            number=number,
            customer="A customer",
            status="new",
            total=Decimal("19.90"),
            notes=random.randbytes(450).hex(),
        )
        for number in range(count)
    )


def time_saves(count: int) -> dict[str, float]:
    """Changes the status of `count` orders under autocommit. The first half warms the process."""
    *orders, last = new_orders(count)
    seconds = [_pay(order) for order in orders][len(orders) // 2 :]
    with CaptureQueriesContext(connection) as queries:
        _pay(last)
    return {
        "mean µs": sum(seconds) / len(seconds) * 1e6,
        "median µs": median(seconds) * 1e6,
        "queries": sum(query["sql"] not in ("BEGIN", "COMMIT") for query in queries),
    }


def _pay(order: Order) -> float:
    order.status = "paid"
    started = time.perf_counter()
    order.save()
    return time.perf_counter() - started
