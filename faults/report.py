"""The figures and breaches that end a run."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from faults.checker.records import Records
from faults.checker.verdict import ARRIVE_WITHIN, RESUME_WITHIN, Verdict

EXAMPLES = 5


def report(records: Records, verdict: Verdict, rolled_back: int) -> Iterator[str]:
    channels = Counter(arrival.channel for arrival in records.arrivals)
    yield from _table("Faults", Counter(fault.kind for fault in records.faults))
    yield from _table("Duplicates", verdict.duplicates)
    yield ""
    yield _row("Events committed", len(records.orders))
    yield _row("Events rolled back on purpose", rolled_back)
    yield _row("Deliveries owed", verdict.owed)
    yield _row("Requests received", channels["push"])
    yield _row("Events polled", channels["poll"])
    yield _row("Failed or cleared, then recovered by hand", len(records.given_up))
    yield _row("Endpoints disabled", sum(map(len, records.disablings.values())))
    yield _row(f"Longest resumption, s (limit {RESUME_WITHIN})", round(verdict.longest_silence, 1))
    yield _row(
        f"Longest wait of one event, s (limit {ARRIVE_WITHIN})", round(verdict.longest_delay, 1)
    )
    yield ""
    details = defaultdict(list)
    for rule, detail in verdict.breaches:
        details[rule].append(detail)
    for rule, found in details.items():
        yield f"BREACH, {rule}: {len(found):,}"
        yield from (f"  {detail}" for detail in found[:EXAMPLES])
    yield "FAILED" if details else "PASSED: no breach"


def _table(title: str, counts: Mapping[str, int]) -> Iterator[str]:
    yield ""
    yield _row(title, sum(counts.values()))
    yield from (_row(f"  {name}", count) for name, count in sorted(counts.items()))


def _row(label: str, figure: float) -> str:
    return f"{label:<50}{figure:>10,}"
