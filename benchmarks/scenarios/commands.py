"""`manage.py webhooks`, from starting Python to its exit, with a million deliveries stored."""

import sys
import time

from django.contrib.auth.models import User

from benchmarks.harness import history, processes
from benchmarks.harness.bench import Bench
from benchmarks.harness.checks import require
from benchmarks.harness.results import Row
from django_webhooks.models import Tenant

# Each with some text that its output must have. Nothing is due, expired or under an old key.
COMMANDS = {
    "shell --command=print('started')": "started",
    "webhooks --help": "status",
    "webhooks status --min-workers=0": "Healthy.",
    "webhooks deliver": "Attempts made: 0.",
    "webhooks purge": "Purged",
    "webhooks rekey": "newest key",
    "webhooks catalog": "order.paid",
    "webhooks grant merchant --tenant={store}": "merchant",
    "webhooks send order.saved --tenant={store}": "2 deliveries",
    "webhooks erase {store} --noinput": "Erased",
}


def commands(bench: Bench) -> None:
    with history.copy(bench, history.LARGE) as stored:
        User.objects.create_user("merchant")
        # A tenant for each run, since erasing can be done only once.
        stores = list(Tenant.objects.order_by("-pk").values_list("key", flat=True))
        seconds = {}
        for command, expected in COMMANDS.items():
            samples = [_seconds(command.format(store=stores[run]), expected) for run in bench.runs]
            seconds[command] = bench.report(Row(command, "s", samples, in_manual=False)).median
    start, *others, erase = seconds.values()
    bench.report(Row("Starting Django", "s", [start]))
    name = f"The slowest of {len(others)} `webhooks` commands, at {stored.deliveries:,} deliveries"
    bench.report(Row(name, "s", [max(others)]))
    bench.report(Row("`webhooks erase` of one tenant", "s", [erase]))


def _seconds(command: str, expected: str) -> float:
    started = time.perf_counter()
    output = processes.output_of([sys.executable, "-m", "django", *command.split()])
    seconds = time.perf_counter() - started
    require(expected in output, f"`{command}` printed {output[:500]!r}.")
    return seconds
