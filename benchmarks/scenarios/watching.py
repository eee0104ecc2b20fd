"""What `watching` adds to an `update()` of many rows. Nothing delivers meanwhile."""

import json
import sys
from typing import cast

from benchmarks.harness import databases, processes
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.results import Row, Target
from benchmarks.shop import saving
from benchmarks.shop.models import Order
from django_webhooks import subscribe
from django_webhooks.models import Delivery

ROWS = 100_000


def watching(bench: Bench) -> None:
    count = bench.scaled(ROWS)
    plain = [_update(bench, count, watched=False) for _ in bench.runs]
    watched = [_update(bench, count, watched=True) for _ in bench.runs]
    bench.report(Row(f"An `update()` of {count:,} rows", "s", [run["seconds"] for run in plain]))
    name = "The same in `watching`, with `fields` and one subscriber"
    bench.report(Row(name, "s", [run["seconds"] for run in watched]))
    statements = [run["statements"] for run in watched]
    bench.report(Row("Its statements", "statements", statements, Target("at most", 500)))
    bench.report(Row("The memory that it adds", "MB", [run["added MB"] for run in watched]))


def _update(bench: Bench, count: int, *, watched: bool) -> dict[str, float]:
    with bench.databases.empty():
        subscribe(url=f"{bench.receiver.origins(1)[0]}/ok/save/0")
        Order.objects.bulk_create(saving.new_orders(count), batch_size=5000)
        databases.execute("CREATE EXTENSION pg_stat_statements")
        databases.execute("VACUUM ANALYZE shop_order")
        command = [sys.executable, "-m", "benchmarks.shop.update", json.dumps(watched)]
        result = json.loads(processes.output_of(command))
        require(not Order.objects.exclude(status="paid").exists(), "Some rows were not updated.")
        queued = Delivery.objects.queued().count()
        require(queued == (count if watched else 0), f"{queued} events are queued.")
    return cast("dict[str, float]", result)
