"""Each scenario measures and reports some rows. They run in this order."""

from collections.abc import Callable
from functools import partial

from benchmarks.harness.bench import Bench
from benchmarks.scenarios import (
    commands,
    drains,
    emitting,
    footprint,
    full_tables,
    isolation,
    latency,
    pages,
    polling,
    shapes,
)

Scenario = Callable[[Bench], None]

SCENARIOS: dict[str, Scenario] = {
    "drain": drains.drain,
    "production": drains.production,
    "one-endpoint": drains.one_endpoint,
    "closing": drains.closing,
    "celery": drains.celery,
    "fan-out": shapes.fan_out,
    "latency": partial(latency.latency, vendor="postgresql"),
    "latency-mariadb": partial(latency.latency, vendor="mysql"),
    "latency-sqlite": partial(latency.latency, vendor="sqlite"),
    "save": emitting.save,
    "emit-many": emitting.emit_many,
    "idle": footprint.idle,
    "memory": footprint.memory,
    "huge-payloads": footprint.huge_payloads,
    **{name: partial(shapes.drain, scenario=name) for name in shapes.SHAPES},
    # Last, since the disk is busy for a while after a million rows are written.
    "million": full_tables.million,
    "purging": full_tables.purging,
    "polling": polling.polling,
    "api": partial(pages.pages, entrance="API"),
    "panel": partial(pages.pages, entrance="Panel"),
    "commands": commands.commands,
    "hanging": isolation.hanging,
    "busy": isolation.busy,
}
