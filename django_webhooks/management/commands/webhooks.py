from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from django.core.management.base import BaseCommand, CommandParser

from django_webhooks.management import subcommands

SUBCOMMANDS = {
    name: import_module(f"{subcommands.__name__}.{name}")
    for _, name, _ in iter_modules(subcommands.__path__)
}


class Command(BaseCommand):
    help = "Operates and tries out webhooks."

    def add_arguments(self, parser: CommandParser) -> None:
        parsers = parser.add_subparsers(dest="subcommand", required=True)
        for name, module in SUBCOMMANDS.items():
            summary = str(module.__doc__).splitlines()[0]
            module.add_arguments(parsers.add_parser(name, help=summary, description=module.__doc__))

    def handle(self, *args: Any, subcommand: str, **options: Any) -> None:
        SUBCOMMANDS[subcommand].run(self, **options)
