from typing import Any

from django.core.management import BaseCommand, CommandParser

from faults.host.emitter import Emitter


class Command(BaseCommand):
    help = "Saves orders until it is killed."
    requires_system_checks = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("seed")
        parser.add_argument("rate", type=float, help="committed orders a second")
        parser.add_argument("stores", nargs="+")

    def handle(self, *args: Any, **options: Any) -> None:
        Emitter(options["seed"], options["stores"]).run(options["rate"])
