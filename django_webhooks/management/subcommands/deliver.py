"""Sends the deliveries and emails that are due, and exits: for cron, where no cluster runs."""

from math import inf
from time import monotonic
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from django_webhooks import worker
from django_webhooks.events import word_index
from django_webhooks.management.progress import printer
from django_webhooks.worker import emails, rekeying, upkeep

# A round ends by waiting for its slowest request, so rounds must not be too short.
ROUND = 30.0


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument(
        "--seconds", type=float, default=inf, help="start no request after this long"
    )


def run(command: BaseCommand, *, seconds: float, verbosity: int, **options: Any) -> None:
    show = printer(command, verbosity, "Attempts so far: {:,}")
    deadline = monotonic() + seconds
    total = 0
    upkeep.resend_all(seconds)
    while attempts := worker.deliver_due(seconds=min(ROUND, deadline - monotonic())):
        total += attempts
        show(total)
        upkeep.resend_all(deadline - monotonic())
    upkeep.run([emails.send_due, rekeying.rekey_when_safe, word_index.catch_up], upkeep.SLICE * 3)
    if verbosity:
        command.stdout.write(f"Attempts made: {total:,}.")
