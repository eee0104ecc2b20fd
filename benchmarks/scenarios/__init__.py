"""Each scenario measures and reports some rows. They run in this order."""

from collections.abc import Callable

from benchmarks.harness.bench import Bench
from benchmarks.scenarios import backlog

Scenario = Callable[[Bench], None]

SCENARIOS: dict[str, Scenario] = {
    "drain": backlog.drain,
}
