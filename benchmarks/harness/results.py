"""A measured row, and the target that it is held to."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from statistics import median
from typing import Literal


def figure(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


@dataclass(frozen=True)
class Target:
    relation: Literal["at least", "at most"]
    bound: float
    basis: str = ""

    def is_met_by(self, value: float) -> bool:
        return value >= self.bound if self.relation == "at least" else value <= self.bound

    def __str__(self) -> str:
        return f"{self.relation} {figure(self.bound)}" + (f" ({self.basis})" if self.basis else "")


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    samples: Sequence[float]
    target: Target | None = None
    details: Mapping[str, float] = field(default_factory=dict)
    # The manual leaves out the rows that another row sums up.
    in_manual: bool = True

    @property
    def median(self) -> float:
        return median(self.samples)

    @property
    def measured(self) -> str:
        return f"{figure(self.median)} {self.unit}"

    @property
    def spread(self) -> str:
        if len(self.samples) == 1:
            return "one run"
        return f"{figure(min(self.samples))} to {figure(max(self.samples))}"

    @property
    def verdict(self) -> str:
        if self.target is None:
            return ""
        return "met" if self.target.is_met_by(self.median) else "missed"

    @property
    def detail(self) -> str:
        return ", ".join(f"{name} {figure(value)}" for name, value in self.details.items())

    def __str__(self) -> str:
        line = f"{self.verdict.upper():6} {self.name}: {self.measured} [{self.spread}]"
        if self.target:
            line += f", target {self.target}"
        return f"{line}\n{'':9}{self.detail}" if self.details else line


def medians(runs: Sequence[Mapping[str, float]]) -> dict[str, float]:
    return {name: median(run[name] for run in runs) for name in runs[0]}


def percentile(values: Sequence[float], percent: int) -> float:
    """By nearest rank."""
    return sorted(values)[-(-len(values) * percent // 100) - 1]
