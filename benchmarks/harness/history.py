"""Databases with a month of traffic in them. Each size is filled once, and then copied."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.harness import databases, workload
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.workload import Subscriber
from django_webhooks.models import Delivery, Endpoint, Mode, Subscription, clock

SMALL = 10_000
LARGE = 1_000_000
TENANTS = 100
# Within the default retention, so that nothing is purged unless a scenario asks for it.
SPAN = timedelta(days=29)


class History(NamedTuple):
    template: str
    deliveries: int
    # The two subscriptions of the largest tenant.
    webhook: Subscriber
    polling: Subscriber


@contextmanager
def copy(bench: Bench, size: int) -> Iterator[History]:
    # Much less than the small size would not fill a page.
    history = _fill(bench, bench.scaled(size, least=SMALL))
    with bench.databases.copy(history.template):
        yield history


@cache
def _fill(bench: Bench, count: int) -> History:
    started = time.monotonic()
    template = bench.cleanup.enter_context(bench.databases.empty())
    others = workload.subscribe(bench.receiver, 2 * TENANTS, tenants=TENANTS)
    polling, webhook = others.pop(TENANTS), others.pop(0)
    Subscription.objects.filter(pk=polling.id).update(mode=Mode.POLLING)
    Endpoint.objects.update(confirmed=True, last_success_at=clock.now())
    params = {
        "count": count,
        "span": SPAN,
        "webhook": webhook.id,
        "polling": polling.id,
        "others": [subscriber.id for subscriber in others],
    }
    script = Path(__file__).with_suffix(".sql").read_text()
    databases.execute(f"SET work_mem = '256MB'; SELECT setseed(0); {script}", params)
    databases.execute("VACUUM ANALYZE")
    require(Delivery.objects.count() == count, f"The history does not have {count} deliveries.")
    print(f"Stored {count:,} deliveries in {time.monotonic() - started:.0f} s.", flush=True)
    return History(template, count, webhook, polling)
