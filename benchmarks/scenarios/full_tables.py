"""The drain with a million deliveries stored, and their purge."""

import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from benchmarks.harness import draining, history, processes
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require, wait_for
from benchmarks.harness.results import Row, Target
from benchmarks.scenarios.drains import DRAIN, plain_drain
from django_webhooks.models import Delivery, clock

RETENTION = timedelta(days=1)
PURGE_SECONDS = 5
# Short, so that the purge has rows left at its end.
WHILE_PURGING = DRAIN._replace(deliveries=30_000)


def million(bench: Bench) -> None:
    target = Target("at least", 0.8 * plain_drain(bench).median, "80% of the drain")
    with history.copy(bench, history.LARGE) as stored:
        drains = [draining.drain(bench, bench.scaled_load(DRAIN)) for _ in bench.runs]
    bench.report(draining.rate_row(f"{stored.deliveries:,} deliveries stored", drains, target))


def purging(bench: Bench) -> None:
    target = Target("at least", plain_drain(bench).median, "the drain")
    alone: list[float] = []
    during: list[float] = []
    drains = []
    for _ in bench.runs:
        with history.copy(bench, history.LARGE):
            with _purging(bench, alone):
                time.sleep(bench.scaled(PURGE_SECONDS))
            drains.append(
                draining.drain(bench, bench.scaled_load(WHILE_PURGING), _purging(bench, during))
            )
    bench.report(Row("Purging them, when it has fallen behind", "deliveries/s", alone, target))
    bench.report(draining.rate_row("Draining while purging", drains))
    bench.report(Row("Purging while draining", "deliveries/s", during))


@contextmanager
def _purging(bench: Bench, rates: list[float]) -> Iterator[None]:
    """Starts the block once the purge is under way, and adds the purge's rate to `rates`."""
    expired = Delivery.objects.reached().before(clock.now() - RETENTION)
    oldest = Delivery.objects.filter(pk=expired.order_by("uuid")[0].pk)
    command = [sys.executable, "-m", "benchmarks.shop.purge", str(RETENTION.total_seconds()), "0"]
    with processes.logging_to(bench.scratch / "purge.log", command) as process:
        wait_for("purged deliveries", lambda: not oldest.exists(), 1)
        # A count shows the table as it stood when the count began.
        started, before = time.monotonic(), expired.count()
        yield
        require(process.poll() is None, "The purge crashed.")
        seconds, left = time.monotonic() - started, expired.count()
    require(left, "The purge ran out of rows before it was timed.")
    rates.append((before - left) / seconds)
