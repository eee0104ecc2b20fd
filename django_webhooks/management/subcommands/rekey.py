"""Re-encrypts stored secrets with the newest key now. Workers do the same by themselves."""

from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from django_webhooks.encryption import MISSING_KEY
from django_webhooks.management.progress import printer
from django_webhooks.worker import rekeying


def add_arguments(parser: CommandParser) -> None:
    parser.add_argument(
        "--force", action="store_true", help="even while workers that have another key are running"
    )


def run(command: BaseCommand, *, force: bool, verbosity: int, **options: Any) -> None:
    if not force and (lagging := rekeying.lagging_workers()):
        raise CommandError(
            f"These workers encrypt with another key, and may lack this one: "
            f"{', '.join(map(str, lagging))}. Restart them first, or pass --force."
        )
    rekeying.rekey(progress=printer(command, verbosity, "Re-encrypted {:,} values"))
    if rekeying.count_unreadable():
        raise CommandError(MISSING_KEY)
    if left := rekeying.count_outdated():
        raise CommandError(f"Values still under an old key: {left}. Keep it, and run this again.")
    command.stdout.write("Everything is encrypted with the newest key.")
