"""What `emit_on` costs the host's own saves. Nothing delivers meanwhile."""

import json
import sys
from collections.abc import Sequence
from functools import partial
from typing import cast

from benchmarks.harness import processes
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.results import Row, Target, medians
from benchmarks.peers import celery_webhook, released
from benchmarks.shop.saving import LINES
from django_webhooks import subscribe
from django_webhooks.models import Delivery, Event

SAVES = 1000
FAMILIES = 200
IN_A_TRANSACTION = 10_000

Timing = dict[str, float]


def one_row(bench: Bench) -> None:
    count = bench.scaled(SAVES, least=100)

    ours = partial(_time, bench, "time_saves", count)
    _report(bench, "A save with no webhooks app", ours(bound=False))
    no_slower = None
    if "celery" in bench.peers:
        peer = _report(bench, "With django-webhook", celery_webhook.time_saves(bench, count))
        no_slower = Target("at most", peer.median, "as django-webhook")
    if "released" in bench.peers:
        name = f"With {released.NAME} and one subscriber"
        _report(bench, name, released.time_saves(bench, count))
    _report(bench, "With `emit_on` and one subscriber", ours(), no_slower)
    _report(bench, "The same with `fields`", ours(fields=["status"]))
    _report(bench, "With `emit_on` and no subscriber", ours(subscribed=False))


def with_children(bench: Bench) -> None:
    count = bench.scaled(FAMILIES, least=20)
    name = f"A parent and {LINES} children in a transaction, with no webhooks app"
    _report(bench, name, _time(bench, "time_families", count, bound=False))
    _report(bench, "The same with one subscriber", _time(bench, "time_families", count))


def many_in_a_transaction(bench: Bench) -> None:
    count = bench.scaled(IN_A_TRANSACTION)
    name = f"Each of {count:,} saves in one transaction, with no webhooks app"
    _report(bench, name, _time(bench, "time_transaction", count, bound=False))
    runs = _time(bench, "time_transaction", count)
    _report(bench, "The same with one subscriber", runs)
    bench.report(Row("The memory that this adds", "MB", [run["added MB"] for run in runs]))


def _report(bench: Bench, name: str, runs: Sequence[Timing], target: Target | None = None) -> Row:
    return bench.report(Row(name, "µs", [run["mean µs"] for run in runs], target, medians(runs)))


def _time(
    bench: Bench,
    way: str,
    count: int,
    *,
    bound: bool = True,
    subscribed: bool = True,
    fields: list[str] | None = None,
) -> list[Timing]:
    job = json.dumps({"way": way, "count": count, "bound": bound, "fields": fields})
    command = [sys.executable, "-m", "benchmarks.shop.save", job]
    with bench.databases.empty():
        if subscribed:
            subscribe(url=f"{bench.receiver.origins(1)[0]}/ok/save/0")
        runs = [cast("Timing", json.loads(processes.output_of(command))) for _ in bench.runs]
        queued, owed = Delivery.objects.queued().count(), count * len(runs)
        require(queued == (owed if bound and subscribed else 0), f"{queued} events are queued.")
        if bound and way == "time_families":
            lines = len(Event.objects.newest_first()[0].data["lines"])
            require(lines == LINES, f"An event has {lines} lines, not {LINES}.")
    return runs
