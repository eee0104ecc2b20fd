"""Shows that a long command is getting on."""

from collections.abc import Callable
from time import monotonic

from django.core.management.base import BaseCommand

INTERVAL = 2.0


def printer(command: BaseCommand, verbosity: int, template: str = "{}") -> Callable[[object], None]:
    """Prints a line every few seconds, which suits a log as well as a terminal."""
    printed_at = monotonic()

    def show(state: object) -> None:
        nonlocal printed_at
        if verbosity and monotonic() - printed_at >= INTERVAL:
            printed_at = monotonic()
            command.stdout.write(template.format(state))
            command.stdout.flush()

    return show
