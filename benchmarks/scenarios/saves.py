"""What `emit_on` costs the host's own saves. Nothing delivers meanwhile."""

import json
import sys
from collections.abc import Sequence
from functools import partial
from typing import cast

from benchmarks.harness import processes
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.databases import DISTANCE_MS
from benchmarks.harness.results import Row, Target, medians
from benchmarks.peers import celery_webhook
from benchmarks.shop.saving import LINES, ROUND_TRIPS
from django_webhooks import subscribe
from django_webhooks.models import Delivery, Event

SAVES = 1000
FAMILIES = 200
DISTANT_SAVES = 300
IN_A_TRANSACTION = 10_000

UNBOUND = "A save with no webhooks app"
BOUND = "With `emit_on` and one subscriber"

Timing = dict[str, float]


def one_row(bench: Bench) -> None:
    count = bench.scaled(SAVES, least=100)
    ours = partial(_time, bench, "time_saves", count)
    bound = _compare(bench, UNBOUND, count)
    trips = bound.details[ROUND_TRIPS]
    bench.report(Row("Its round trips", "round trips", [trips], Target("at most", 5)))
    _report(bench, "The same with `fields`", ours(fields=["status"]))
    _report(bench, "With `emit_on` and no subscriber", ours(subscribed=False))


def with_a_receiver(bench: Bench) -> None:
    name = "A save of a model that has a `post_save` receiver of its own, with no webhooks app"
    _compare(bench, name, bench.scaled(SAVES, least=100), has_receiver=True)


def from_afar(bench: Bench) -> None:
    name = f"A save with {DISTANCE_MS} ms between Django and PostgreSQL, with no webhooks app"
    with bench.databases.distant() as added_ms:
        _compare(bench, name, bench.scaled(DISTANT_SAVES, least=100))
    bench.report(Row("What the relay added to a round trip", "ms", [added_ms]))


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


def _compare(bench: Bench, name: str, count: int, *, has_receiver: bool = False) -> Row:
    """Reports the save alone, with the peer and with a binding, and returns the last row."""
    ours = partial(_time, bench, "time_saves", count, has_receiver=has_receiver)
    _report(bench, name, ours(bound=False))
    no_slower = None
    if "celery" in bench.peers:
        runs = celery_webhook.time_saves(bench, count, has_receiver=has_receiver)
        peer = _report(bench, "With django-webhook", runs)
        no_slower = Target("at most", peer.median, "as django-webhook")
    return _report(bench, BOUND, ours(), no_slower)


def _report(bench: Bench, name: str, runs: Sequence[Timing], target: Target | None = None) -> Row:
    return bench.report(Row(name, "µs", [run["mean µs"] for run in runs], target, medians(runs)))


def _time(
    bench: Bench,
    way: str,
    count: int,
    *,
    bound: bool = True,
    subscribed: bool = True,
    has_receiver: bool = False,
    fields: list[str] | None = None,
) -> list[Timing]:
    job = {"way": way, "count": count, "bound": bound, "fields": fields}
    job["has_receiver"] = has_receiver
    command = [sys.executable, "-m", "benchmarks.shop.save", json.dumps(job)]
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
