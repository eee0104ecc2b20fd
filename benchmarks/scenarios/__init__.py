"""Each scenario measures and reports some rows. They run in this order."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from benchmarks.harness.bench import Bench
from benchmarks.scenarios import (
    commands,
    database,
    distance,
    drains,
    emitting,
    everyday,
    footprint,
    full_tables,
    isolation,
    latency,
    pages,
    polling,
    saves,
    shapes,
    sustained,
    watching,
)


class Scenario(NamedTuple):
    measure: Callable[[Bench], None]
    # The table of the manual that shows its rows.
    table: str
    runs: int = 1
    # The time that the options make it take, which its time limit allows for.
    seconds_needed: Callable[[Bench], float] = lambda bench: 0


TUNINGS = {
    "drains": Scenario(drains.tune, "drains"),
    "everyday": Scenario(everyday.tune, "everyday"),
}
SCENARIOS = {
    "everyday": Scenario(everyday.everyday, "everyday", seconds_needed=everyday.seconds_needed),
    "drain": Scenario(drains.drain, "drains", runs=7),
    "celery": Scenario(drains.celery, "drains"),
    "production": Scenario(drains.production, "drains", runs=2),
    "one-endpoint": Scenario(drains.one_endpoint, "drains", runs=2),
    "closing": Scenario(drains.closing, "drains", runs=2),
    "latency": Scenario(latency.postgresql, "latency", runs=3),
    "latency-distant": Scenario(distance.latency_from_afar, "latency", runs=3),
    "latency-mariadb": Scenario(partial(latency.polled, vendor="mysql"), "latency"),
    "latency-sqlite": Scenario(partial(latency.polled, vendor="sqlite"), "latency"),
    "computing-task": Scenario(isolation.computing_task, "latency"),
    "locking-task": Scenario(isolation.locking_task, "latency"),
    "tenants": Scenario(isolation.tenants, "latency"),
    "hanging": Scenario(isolation.hanging, "latency", runs=3),
    "starting-to-hang": Scenario(isolation.starting_to_hang, "latency", runs=3),
    "save": Scenario(saves.one_row, "emitting", runs=3),
    "save-receiver": Scenario(saves.with_a_receiver, "emitting", runs=3),
    "save-distant": Scenario(saves.from_afar, "emitting", runs=3),
    "save-children": Scenario(saves.with_children, "emitting"),
    "save-many": Scenario(saves.many_in_a_transaction, "emitting"),
    "watching": Scenario(watching.watching, "emitting"),
    "emit-many": Scenario(emitting.emit_many, "emitting", runs=2),
    "filters": Scenario(emitting.filters, "emitting", runs=2),
    "drain-distant": Scenario(distance.drain_from_afar, "shapes", runs=2),
    "oauth2": Scenario(shapes.oauth2, "shapes", runs=3),
    "surge": Scenario(shapes.surge, "shapes"),
    "fan-out": Scenario(shapes.fan_out, "shapes"),
    **{name: Scenario(partial(shapes.drain, shape=name), "shapes") for name in shapes.SHAPES},
    "memory": Scenario(footprint.memory, "footprint"),
    "idle": Scenario(footprint.idle, "footprint"),
    "disabled": Scenario(footprint.disabled, "footprint"),
    "table-lock": Scenario(database.table_lock, "footprint"),
    # Last, since the disk is busy for a while after so many rows are written.
    "snapshot": Scenario(database.open_snapshot, "shapes"),
    "million": Scenario(full_tables.million, "shapes"),
    "purging": Scenario(full_tables.purging, "shapes"),
    "pages": Scenario(pages.pages, "reading"),
    "polling": Scenario(polling.polling, "reading", runs=3),
    "commands": Scenario(commands.commands, "reading"),
    "sustained": Scenario(
        sustained.sustained, "sustained", seconds_needed=sustained.seconds_needed
    ),
}
