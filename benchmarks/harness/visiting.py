"""Times the same request on a small history and on a large one, in turns."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from django.contrib.auth.models import User
from django.db import connection, connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.test import Client
from django.test.utils import CaptureQueriesContext

from benchmarks.harness import history
from benchmarks.harness.bench import Bench
from benchmarks.harness.results import Row, Target, medians
from django_webhooks import access

TARGET = Target("at most", 1.5)
TRIES_PER_RUN = 3


class Site(NamedTuple):
    stored: history.History
    connection: BaseDatabaseWrapper
    # Logged in, by role.
    clients: dict[str, Client]


class Visit(NamedTuple):
    request: Callable[[], Any]
    # Takes the response, fails if it is wrong, and says how many rows it holds.
    count_rows: Callable[[Any], int]


@contextmanager
def sites(bench: Bench) -> Iterator[tuple[Site, Site]]:
    with history.copy(bench, history.SMALL) as stored:
        small = _open(stored)
        with history.copy(bench, history.LARGE) as stored:
            large = _open(stored)
            try:
                yield small, large
            finally:
                small.connection.close()
                large.connection.close()


def _open(stored: history.History) -> Site:
    merchant = User.objects.create_user("merchant")
    access.grant(merchant, stored.webhook.store, staff=True)
    clients = {"tenant": Client(), "superuser": Client()}
    clients["tenant"].force_login(merchant)
    clients["superuser"].force_login(User.objects.create_superuser("operator"))
    return Site(stored, connections["default"], clients)


def compare(
    bench: Bench, name: str, both: tuple[Site, Site], prepare: Callable[[Site], Visit]
) -> Row:
    """`prepare` is called before each request, and is not timed."""

    def milliseconds(site: Site) -> float:
        connections["default"] = site.connection
        visit = prepare(site)
        started = time.perf_counter()
        response = visit.request()
        elapsed = time.perf_counter() - started
        visit.count_rows(response)
        return elapsed * 1000

    details: dict[str, float] = {}
    for size, site in zip(("small", "large"), both, strict=True):
        connections["default"] = site.connection
        visit = prepare(site)
        with CaptureQueriesContext(connection) as queries:
            response = visit.request()
        details[f"{size} queries"] = len(queries)
        details[f"{size} rows"] = visit.count_rows(response)
    runs = [
        [min(milliseconds(site) for _ in range(TRIES_PER_RUN)) for site in both] for _ in bench.runs
    ]
    details = medians([{"small ms": small, "large ms": large} for small, large in runs]) | details
    ratios = [large / small for small, large in runs]
    return bench.report(Row(name, "times", ratios, details=details, in_manual=False))


def sum_up(bench: Bench, name: str, both: tuple[Site, Site], rows: Sequence[Row]) -> None:
    small, large = (f"{site.stored.deliveries:,}" for site in both)
    slowest = max(row.details["large ms"] for row in rows)
    name = f"{name}: the slowest of {len(rows)} requests, at {large} deliveries"
    bench.report(Row(name, "ms", [slowest]))
    worst = max(rows, key=lambda row: row.median)
    bench.report(Row(f"The most that any has grown since {small}", "times", worst.samples, TARGET))
