"""What every scenario is given."""

from contextlib import ExitStack
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from benchmarks.harness.databases import Databases
from benchmarks.harness.results import Row
from benchmarks.harness.workload import Load
from benchmarks.receiver.remote import Receiver


@dataclass(eq=False)
class Bench:
    scale: float
    # Of everyday traffic: its events a second, and how long each rate is measured.
    rates: list[float]
    seconds: float
    # The length of the sustained run.
    minutes: float
    peers: list[str]
    py_spy: list[str] | None
    output: Path
    scratch: Path
    # Unwound when the last scenario has ended.
    cleanup: ExitStack
    databases: Databases
    receiver: Receiver
    # For the endpoints that misbehave, so that their handshakes do not hold up `receiver`.
    bad_receiver: Receiver
    # The scenario that is running, and how often it measures.
    scenario: str = ""
    runs: range = range(1)
    # By scenario.
    rows: dict[str, list[Row]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)
    durations: dict[str, float] = field(default_factory=dict)
    versions: dict[str, str] = field(default_factory=dict)

    def scaled(self, count: int, least: int = 1) -> int:
        return max(round(count * self.scale), least)

    def scaled_load(self, load: Load) -> Load:
        """Many endpoints shrink with the backlog, so that each keeps its share of it."""
        if load.endpoints >= 1000:
            load = load._replace(
                endpoints=self.scaled(load.endpoints), hosts=self.scaled(load.hosts)
            )
        return load._replace(deliveries=self.scaled(load.deliveries))

    def report(self, row: Row) -> Row:
        self.rows[self.scenario].append(row)
        if row.in_manual:
            print(row, flush=True)
        return row

    def reported(self, name: str) -> Row | None:
        return next((row for row in chain(*self.rows.values()) if row.name == name), None)
