"""Deletes what is past its retention now. The schedule does the same by itself."""

from math import inf
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from django_webhooks import retention
from django_webhooks.management.progress import printer


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument(
        "--seconds", type=float, default=inf, help="stop after this long; the next run goes on"
    )


def run(command: BaseCommand, *, seconds: float, verbosity: int, **options: Any) -> None:
    purged = retention.purge(seconds=seconds, progress=printer(command, verbosity, "So far {}"))
    command.stdout.write(f"Purged {purged}." + ("" if purged.finished else " There may be more."))
