"""Every extra copy has a cause."""

from collections import Counter

from faults.checker.expectations import Expectation
from faults.checker.records import Arrival, Fault, Records
from faults.checker.signatures import signed_at

UNEXPLAINED = "unexplained"


def causes_of_duplicates(expected: Expectation, records: Records) -> Counter[str]:
    """One cause for each copy after the first. Each cause excuses a single copy."""
    if len(expected.copies) < 2:
        return Counter()
    causes = ["refusal or lost response" for copy in expected.copies if not copy.confirmed]
    if expected.channel == "push":
        causes += ["manual resend" for _ in records.resends.get(expected.pair, ())]
        for copy in expected.confirmed:
            faults = [
                fault for fault in records.faults if _was_cut_off(copy, fault, expected, records)
            ]
            if faults:
                narrowest = min(faults, key=lambda fault: (len(fault.interrupted), fault.start))
                causes.append(f"in flight: {narrowest.kind}")
    extra = len(expected.copies) - 1
    return Counter((causes + [UNEXPLAINED] * extra)[:extra])


def _was_cut_off(copy: Arrival, fault: Fault, expected: Expectation, records: Records) -> bool:
    """Sent by a process that the fault hit, and not yet recorded when it did."""
    recorded = records.successes.get(expected.pair, ())
    return (
        copy.sender in fault.interrupted
        and signed_at(copy) <= fault.end
        and not any(copy.at <= at < fault.start for at in recorded)
        # A fault explains no duplicate that had arrived before it.
        and fault.start <= expected.copies[-1].at
    )
