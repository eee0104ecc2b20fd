"""The drain with a million deliveries stored, and while they are being purged."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from benchmarks.harness import draining, history, processes
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require, wait_for
from benchmarks.scenarios.drains import DRAIN, share_of_drain
from django_webhooks.models import Delivery, clock

RETENTION_DAYS = 1


def million(bench: Bench) -> None:
    target, drains = share_of_drain(bench, 0.8), []
    with history.copy(bench, history.LARGE) as stored:
        for _ in bench.runs:
            drains.append(draining.drain(bench, bench.scaled_load(DRAIN)))
    bench.report(draining.rate_row(f"Drain at {stored.deliveries:,} stored", drains, target))


def purging(bench: Bench) -> None:
    target, drains = share_of_drain(bench, 0.8), []
    for _ in bench.runs:
        with history.copy(bench, history.LARGE) as stored:
            purged: dict[str, float] = {}
            meanwhile = _purging(bench, purged)
            drain = draining.drain(bench, bench.scaled_load(DRAIN), meanwhile=meanwhile)
            drains.append(drain._replace(details=drain.details | purged))
    name = f"Drain at {stored.deliveries:,} stored, while purging"
    bench.report(draining.rate_row(name, drains, target))


@contextmanager
def _purging(bench: Bench, details: dict[str, float]) -> Iterator[None]:
    """Starts the block once the purge is under way."""
    expired = Delivery.objects.reached().before(clock.now() - timedelta(days=RETENTION_DAYS))
    before = expired.count()
    oldest = expired.filter(pk__lte=100)
    first = oldest.count()
    command = [sys.executable, "-m", "benchmarks.shop.purge", str(RETENTION_DAYS)]
    with processes.logging_to(bench.scratch / "purge.log", command) as process:
        wait_for("purged deliveries", lambda: first - oldest.count(), 1)
        started = time.monotonic()
        yield
        require(process.poll() is None, "The purge crashed.")
        seconds = time.monotonic() - started
    left = expired.count()
    require(left, "The purge ended before the drain did.")
    details["purged/s"] = (before - left) / seconds
