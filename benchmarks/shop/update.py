"""Times one `update()` of every order, in a process of its own, so that its peak is its own."""

import json
import sys
import time
from contextlib import nullcontext

import django
from django.db import connection
from django.db.models.signals import post_save


def main(watched: bool) -> None:
    django.setup()
    from benchmarks.shop import saving, webhooks
    from benchmarks.shop.models import Order
    from django_webhooks import watching

    webhooks.order_saved.emit_on(post_save, sender=Order, fields=["status"])
    orders = Order.objects.all()
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_statements_reset()")
        peak_before = saving.peak_megabytes()
        started = time.perf_counter()
        with watching(orders) if watched else nullcontext():
            orders.update(status="paid")
        seconds = time.perf_counter() - started
        added = saving.peak_megabytes() - peak_before
        cursor.execute("SELECT sum(calls) FROM pg_stat_statements WHERE query !~ 'pg_stat'")
        [statements] = cursor.fetchone()
    print(json.dumps({"seconds": seconds, "added MB": added, "statements": int(statements)}))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
