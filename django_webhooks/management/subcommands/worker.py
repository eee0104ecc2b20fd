"""Delivers, and does the maintenance, until it is stopped: for a host that runs no qcluster."""

import os
from typing import Any

from django.core.management.base import BaseCommand, CommandError, CommandParser

from django_webhooks.worker import upkeep
from django_webhooks.worker.qcluster import VARIABLE


def add_arguments(parser: CommandParser) -> None:
    pass


def run(command: BaseCommand, *, verbosity: int, **options: Any) -> None:
    # Imported here: the other subcommands need neither a Unix nor django-q.
    from django_webhooks.worker import process

    if VARIABLE in os.environ:
        from django_webhooks.worker.qcluster import processes

        keep_up = upkeep.run_forever if processes.must_maintain() else None
        stopped_well = process.run(keep_up, processes.time_left())
    else:
        if verbosity:
            command.stdout.write("Delivering. Stop with CONTROL-C.")
        stopped_well = process.run(upkeep.run_forever, lambda: None)
    if not stopped_well:
        raise CommandError("The worker stopped for a fault. See the log.")
