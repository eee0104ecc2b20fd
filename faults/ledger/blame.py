"""An endpoint answers only for its own failures."""

from collections.abc import Iterator

from faults.ledger.accounts import Account
from faults.ledger.records import Books, Breach

# The fewest failures after which any of the soak's profiles disables.
DISABLE_AFTER = 20


def check_failed_attempts(account: Account, books: Books) -> Iterator[Breach]:
    reasons = books.failures.get(account.pair, [])
    refused = sum(not copy.confirmed for copy in account.copies)
    if account.channel == "push" and len(reasons) > refused:
        yield Breach("our fault used up an attempt", f"{account}: {', '.join(reasons)}")


def check_disablings(books: Books) -> Iterator[Breach]:
    refusals = [copy for copy in books.arrivals if copy.channel == "push" and not copy.confirmed]
    for id_, spans in books.disablings.items():
        since = 0.0
        for span in spans:
            count = sum(c.subscription == id_ and since < c.at < span.start for c in refusals)
            if count < DISABLE_AFTER:
                detail = f"subscription {id_} at {span.start:.2f}, after {count} failures"
                yield Breach("healthy endpoint disabled", detail)
            since = span.start
