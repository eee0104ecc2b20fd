"""The command line."""

import random
from argparse import ArgumentParser, ArgumentTypeError
from dataclasses import dataclass
from functools import partial
from pathlib import Path

FULL = {"events": 100_000, "rounds": 4, "seconds": 420}
SHORT = {"events": 3_000, "rounds": 1, "seconds": 50}


@dataclass(frozen=True)
class Options:
    seed: int
    events: int
    rounds: int
    seconds: int
    plant_loss: bool
    logs: Path | None


def parse_options() -> Options:
    parser = ArgumentParser("python -m faults", description="Deliver events under faults.")
    add = parser.add_argument
    add("--short", action="store_true", help="every kind of fault once, with fewer events")
    add("--seed", type=int, default=random.randrange(10**6), help="repeat a run's plan")
    add("--events", type=partial(_within, 1, 1_000_000), help="commit at least this many")
    add("--rounds", type=partial(_within, 0, 50), help="inject every kind this many times")
    add("--seconds", type=partial(_within, 1, 7200), help="spread both over this long")
    add("--plant-loss", action="store_true", help="delete a queued delivery: the run must fail")
    add("--logs", type=Path, metavar="FOLDER", help="copy the processes' logs here")
    given = vars(parser.parse_args())
    size = SHORT if given.pop("short") else FULL
    given |= {key: figure for key, figure in size.items() if given[key] is None}
    return Options(**given)


def _within(least: int, most: int, text: str) -> int:
    if not text.strip().isdecimal() or not least <= int(text) <= most:
        raise ArgumentTypeError(f"give a whole number from {least} to {most}")
    return int(text)
