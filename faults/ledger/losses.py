"""Everything arrives, and is given up on only for a reason."""

from collections.abc import Iterator
from math import inf

from faults.ledger.accounts import Account
from faults.ledger.records import Books, Breach


def check_loss(account: Account, books: Books) -> Iterator[Breach]:
    if account.subscriber.deleting_at < inf:
        return  # Until the deletion, it is held to the limits on waiting.
    parked = is_parked(account, books)
    if not account.confirmed and not account.polled_instead:
        yield Breach("not recoverable" if parked else "lost", str(account))
    elif parked and not _had_cause_to_park(account, books):
        yield Breach("given up on without cause", str(account))
    for resent_at in books.resends.get(account.pair, ()):
        if not any(copy.at > resent_at for copy in account.confirmed):
            yield Breach("resend lost", str(account))


def is_parked(account: Account, books: Books) -> bool:
    """Whether it left the push queue undelivered."""
    return account.channel == "push" and (
        account.pair in books.parked or bool(account.polled_instead)
    )


def _had_cause_to_park(account: Account, books: Books) -> bool:
    id_, created_at = account.subscriber.id, account.order.created_at
    return (
        any(not copy.confirmed for copy in account.copies)
        or any(at > created_at for at in books.clearings.get(id_, ()))
        or any(span.end > created_at for span in books.disablings.get(id_, ()))
    )
