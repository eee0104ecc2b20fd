"""Only a receiver's own failures may use up attempts or disable it."""

from collections.abc import Iterator

from faults.checker.expectations import Expectation
from faults.checker.records import Breach, Records

# The fewest failures after which any of the soak's profiles disables.
DISABLE_AFTER = 20


def check_failed_attempts(expected: Expectation, records: Records) -> Iterator[Breach]:
    reasons = records.failures.get(expected.pair, [])
    refused = sum(not copy.confirmed for copy in expected.copies)
    if expected.channel == "push" and len(reasons) > refused:
        yield Breach("our fault used up an attempt", f"{expected}: {', '.join(reasons)}")


def check_disablings(records: Records) -> Iterator[Breach]:
    refusals = [copy for copy in records.arrivals if copy.channel == "push" and not copy.confirmed]
    for id_, spans in records.disablings.items():
        since = 0.0
        for span in spans:
            count = sum(c.subscription == id_ and since < c.at < span.start for c in refusals)
            if count < DISABLE_AFTER:
                detail = f"subscription {id_} at {span.start:.2f}, after {count} failures"
                yield Breach("healthy endpoint disabled", detail)
            since = span.start
