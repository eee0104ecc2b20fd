"""How long subscribers were kept waiting."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import inf
from typing import NamedTuple

from faults.ledger.accounts import Account
from faults.ledger.losses import is_parked
from faults.ledger.records import Books, Channel, Span


class Wait(NamedTuple):
    seconds: float
    what: str


class Waits(NamedTuple):
    """The longest of each subscription and channel."""

    # Something was due, and nothing at all arrived.
    silences: list[Wait]
    # One event was due, whatever else arrived.
    delays: list[Wait]


def measure_waits(accounts: Iterable[Account], books: Books) -> Waits:
    """Time in which delivery was impossible is taken off. No fault starts the count anew."""
    queues: dict[tuple[int, Channel], list[Account]] = defaultdict(list)
    for account in accounts:
        queues[account.subscriber.id, account.channel].append(account)
    waits = Waits([], [])
    for (id_, channel), queue in queues.items():
        halts = [Span(fault.start, fault.end) for fault in books.faults if id_ in fault.halts]
        halts = _merged(halts + books.disablings.get(id_, []))
        due = [span for item in queue if not is_parked(item, books) for span in _due_spans(item)]
        arrived = sorted(copy.at for account in queue for copy in account.copies)
        silent = [part for span in _merged(due) for part in _split(span, arrived)]
        for spans, longest in (silent, waits.silences), (due, waits.delays):
            if spans:
                seconds, start = max((_length(span, halts), span.start) for span in spans)
                longest.append(Wait(seconds, f"subscription {id_} by {channel} from {start:.2f}"))
    return waits


def _due_spans(account: Account) -> Iterator[Span]:
    since = account.order.created_at
    for copy in account.copies:
        yield Span(min(since, copy.at), copy.at)
        if copy.confirmed:
            return
        since = copy.ended_at
    if since < account.subscriber.deleting_at < inf:
        yield Span(since, account.subscriber.deleting_at)


def _merged(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for span in sorted(spans):
        if merged and span.start <= merged[-1].end:
            merged[-1] = Span(merged[-1].start, max(merged[-1].end, span.end))
        else:
            merged.append(span)
    return merged


def _split(span: Span, moments: list[float]) -> Iterator[Span]:
    inside = moments[bisect_right(moments, span.start) : bisect_right(moments, span.end)]
    return map(Span, [span.start, *inside], [*inside, span.end])


def _length(span: Span, halts: Iterable[Span]) -> float:
    halted = sum(max(min(span.end, end) - max(span.start, start), 0) for start, end in halts)
    return span.end - span.start - halted
