"""Shows workers, backlog and failing subscriptions, and exits with 1 if delivery is in trouble."""

import json
from collections.abc import Iterator
from dataclasses import asdict
from datetime import timedelta
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser
from django.db import DatabaseError

from django_webhooks.worker import status


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument(
        "--min-workers", type=int, default=1, metavar="N", help="use 0 if cron delivers"
    )
    parser.add_argument(
        "--max-wait",
        type=int,
        default=status.MAX_WAIT.seconds,
        metavar="SECONDS",
        help="how long due deliveries may go unattended (default: %(default)s)",
    )


def run(command: BaseCommand, *, min_workers: int, max_wait: int, **options: Any) -> None:
    try:
        report = status.report(min_workers=min_workers, max_wait=timedelta(seconds=max_wait))
    except DatabaseError as error:
        problem = f"Database error: {' '.join(str(error).split())}"
        if options["json"]:
            command.stdout.write(json.dumps({"healthy": False, "problems": [problem]}, indent=2))
        raise CommandError(problem) from error
    if options["json"]:
        command.stdout.write(json.dumps({"healthy": report.healthy, **asdict(report)}, indent=2))
    else:
        command.stdout.write("\n".join(_lines(report)))
    if not report.healthy:
        raise CommandError("\n  ".join(["Unhealthy.", *report.problems]))


def _lines(report: status.Report) -> Iterator[str]:
    backlog = report.backlog
    places = ", ".join(f"{worker.host}:{worker.pid}" for worker in report.workers)
    yield f"Workers:        {len(report.workers)}" + (f" ({places})" if places else "")
    yield (
        f"Queued:         {_count(backlog.due)} due, {_count(backlog.waiting)} waiting, "
        f"{_count(backlog.stopped)} for paused or disabled URLs"
    )
    yield f"Oldest due:     {timedelta(seconds=round(backlog.oldest_due_seconds))}"
    yield "Subscriptions:  " + ", ".join(f"{n:,} {s}" for s, n in report.subscriptions.items())
    for item in report.failing:
        yield f"  #{item.subscription} {item.state}: {item.reason}, {item.failures:,} in a row"
    if report.values_under_old_keys:
        yield f"Under old keys: {report.values_under_old_keys:,} values. Keep those keys for now."
    if report.healthy:
        yield "Healthy."


def _count(count: int) -> str:
    return f"{count:,} or more" if count == status.COUNT_LIMIT else f"{count:,}"
