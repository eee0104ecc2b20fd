"""The README's figures, as sentences. One whose rows were not measured is left out."""

from collections.abc import Iterator

from benchmarks.harness.bench import Bench
from benchmarks.harness.results import figure
from benchmarks.peers.graphile import NAME as PEER
from benchmarks.scenarios import saves
from benchmarks.scenarios.drains import OURS

# Each sentence, and the rows whose medians fill it.
SENTENCES = {
    "At 20 events a second, each costs the sender and the database {} µs of CPU. That is {} times "
    "the cost of the strongest peer, a tuned sender on graphile-worker and undici, and {} times at "
    "200 a second.": [
        f"20 a second: {OURS}",
        f"20 a second, against {PEER}",
        f"200 a second, against {PEER}",
    ],
    "A backlog drains at {} deliveries a second, which is {} times graphile-worker's rate, and {} "
    "times on traffic like production's.": [
        f"Drain: {OURS}",
        f"Drain, against {PEER}",
        f"Like production, against {PEER}",
    ],
    "From commit to arrival, the p99 is {} ms. It is {} ms beside a task of yours that computes, "
    "and {} ms beside 10,000 endpoints that hang.": [
        "PostgreSQL",
        "Beside a host task that computes",
        "Beside 10,000 subscriptions that hang",
    ],
    "A save that emits takes {} µs instead of {}, since its event is committed with it.": [
        saves.BOUND,
        saves.UNBOUND,
    ],
}


def sentences(bench: Bench) -> Iterator[str]:
    for sentence, names in SENTENCES.items():
        rows = [bench.reported(name) for name in names]
        if all(rows):
            yield sentence.format(*(figure(row.median) for row in rows if row))
