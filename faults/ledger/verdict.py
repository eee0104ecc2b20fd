"""Applies every rule to a run's books."""

from collections import Counter
from typing import NamedTuple

from faults.ledger.accounts import open_accounts
from faults.ledger.arrivals import check_arrivals
from faults.ledger.blame import check_disablings, check_failed_attempts
from faults.ledger.duplicates import UNEXPLAINED, causes_of_duplicates
from faults.ledger.losses import check_loss
from faults.ledger.records import Books, Breach
from faults.ledger.signatures import wire_id
from faults.ledger.waits import measure_waits

# In seconds. One event may meet a second fault just as delivery resumes after the first.
RESUME_WITHIN = 30
ARRIVE_WITHIN = 2 * RESUME_WITHIN


class Verdict(NamedTuple):
    owed: int
    duplicates: Counter[str]
    longest_silence: float
    longest_delay: float
    breaches: list[Breach]


def judge(books: Books) -> Verdict:
    accounts = open_accounts(books)
    breaches = [*check_arrivals(books), *check_disablings(books)]
    duplicates: Counter[str] = Counter()
    for account in accounts:
        breaches += [*check_loss(account, books), *check_failed_attempts(account, books)]
        causes = causes_of_duplicates(account, books)
        duplicates.update(causes)
        if UNEXPLAINED in causes:
            copies = ", ".join(f"{copy.at:.2f} from {copy.sender}" for copy in account.copies)
            breaches.append(Breach("unexplained duplicate", f"{account}: {copies}"))
        if len({wire_id(copy) for copy in account.copies}) > 1:
            breaches.append(Breach("duplicate with another id", str(account)))
    silences, delays = measure_waits(accounts, books)
    for rule, waits, limit in ("stall", silences, RESUME_WITHIN), ("late", delays, ARRIVE_WITHIN):
        breaches += [
            Breach(rule, f"{what}: {seconds:.1f} s") for seconds, what in waits if seconds > limit
        ]
    if books.undrained:
        breaches.append(Breach("stall", f"{books.undrained} deliveries never left the queue"))
    return Verdict(
        len(accounts),
        duplicates,
        max((wait.seconds for wait in silences), default=0),
        max((wait.seconds for wait in delays), default=0),
        breaches,
    )
