"""Everything arrives, and is given up on only for a reason."""

from collections.abc import Iterator
from math import inf

from faults.checker.expectations import Expectation
from faults.checker.records import Breach, Records


def check_loss(expected: Expectation, records: Records) -> Iterator[Breach]:
    if expected.subscriber.deleting_at < inf:
        return  # Until the deletion, it is held to the limits on waiting.
    given_up = is_given_up(expected, records)
    if not expected.confirmed and not expected.polled_instead:
        yield Breach("not recoverable" if given_up else "lost", str(expected))
    elif given_up and not _had_cause_to_give_up(expected, records):
        yield Breach("given up on without cause", str(expected))
    for resent_at in records.resends.get(expected.pair, ()):
        if not any(copy.at > resent_at for copy in expected.confirmed):
            yield Breach("resend lost", str(expected))


def is_given_up(expected: Expectation, records: Records) -> bool:
    """Whether it left the push queue undelivered."""
    return expected.channel == "push" and (
        expected.pair in records.given_up or bool(expected.polled_instead)
    )


def _had_cause_to_give_up(expected: Expectation, records: Records) -> bool:
    id_, created_at = expected.subscriber.id, expected.order.created_at
    return (
        any(not copy.confirmed for copy in expected.copies)
        or any(at > created_at for at in records.clearings.get(id_, ()))
        or any(span.end > created_at for span in records.disablings.get(id_, ()))
    )
