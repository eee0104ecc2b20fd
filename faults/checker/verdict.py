"""Applies every rule to a run's records."""

from collections import Counter
from typing import NamedTuple

from faults.checker.arrivals import check_arrivals
from faults.checker.blame import check_disablings, check_failed_attempts
from faults.checker.duplicates import UNEXPLAINED, causes_of_duplicates
from faults.checker.expectations import list_expectations
from faults.checker.losses import check_loss
from faults.checker.records import Breach, Records
from faults.checker.signatures import wire_id
from faults.checker.waits import measure_waits

# In seconds. One event may meet a second fault just as delivery resumes after the first.
RESUME_WITHIN = 30
ARRIVE_WITHIN = 2 * RESUME_WITHIN


class Verdict(NamedTuple):
    owed: int
    duplicates: Counter[str]
    longest_silence: float
    longest_delay: float
    breaches: list[Breach]


def judge(records: Records) -> Verdict:
    expectations = list_expectations(records)
    breaches = [*records.breaches, *check_arrivals(records), *check_disablings(records)]
    duplicates: Counter[str] = Counter()
    for expected in expectations:
        breaches += [*check_loss(expected, records), *check_failed_attempts(expected, records)]
        causes = causes_of_duplicates(expected, records)
        duplicates.update(causes)
        if UNEXPLAINED in causes:
            copies = ", ".join(f"{copy.at:.2f} from {copy.sender}" for copy in expected.copies)
            breaches.append(Breach("unexplained duplicate", f"{expected}: {copies}"))
        if len({wire_id(copy) for copy in expected.copies}) > 1:
            breaches.append(Breach("duplicate with another id", str(expected)))
    silences, delays = measure_waits(expectations, records)
    for rule, waits, limit in ("stall", silences, RESUME_WITHIN), ("late", delays, ARRIVE_WITHIN):
        breaches += [
            Breach(rule, f"{what}: {seconds:.1f} s") for seconds, what in waits if seconds > limit
        ]
    if records.undrained:
        breaches.append(Breach("stall", f"{records.undrained} deliveries never left the queue"))
    return Verdict(
        len(expectations),
        duplicates,
        max((wait.seconds for wait in silences), default=0),
        max((wait.seconds for wait in delays), default=0),
        breaches,
    )
