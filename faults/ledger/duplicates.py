"""Every extra copy has a cause."""

from collections import Counter

from faults.ledger.accounts import Account
from faults.ledger.records import Arrival, Books, Fault
from faults.ledger.signatures import signed_at

UNEXPLAINED = "unexplained"


def causes_of_duplicates(account: Account, books: Books) -> Counter[str]:
    """One cause for each copy after the first. Each cause excuses a single copy."""
    if len(account.copies) < 2:
        return Counter()
    causes = ["refusal or lost response" for copy in account.copies if not copy.confirmed]
    if account.channel == "push":
        causes += ["manual resend" for _ in books.resends.get(account.pair, ())]
        for copy in account.confirmed:
            faults = [fault for fault in books.faults if _was_cut_off(copy, fault, account, books)]
            if faults:
                narrowest = min(faults, key=lambda fault: (len(fault.cuts), fault.start))
                causes.append(f"in flight: {narrowest.kind}")
    extra = len(account.copies) - 1
    return Counter((causes + [UNEXPLAINED] * extra)[:extra])


def _was_cut_off(copy: Arrival, fault: Fault, account: Account, books: Books) -> bool:
    """Sent by a process that the fault hit, and not yet recorded when it did."""
    recorded = books.successes.get(account.pair, ())
    return (
        copy.sender in fault.cuts
        and signed_at(copy) <= fault.end
        and not any(copy.at <= at < fault.start for at in recorded)
        # A fault explains no duplicate that had arrived before it.
        and fault.start <= account.copies[-1].at
    )
