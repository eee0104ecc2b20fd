"""How long subscribers were kept waiting."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from math import inf
from typing import NamedTuple

from faults.checker.expectations import Expectation
from faults.checker.losses import is_given_up
from faults.checker.records import Channel, Records, Span


class Wait(NamedTuple):
    seconds: float
    what: str


class Waits(NamedTuple):
    """The longest of each subscription and channel."""

    # Something was due, and nothing at all arrived.
    silences: list[Wait]
    # One event was due, whatever else arrived.
    delays: list[Wait]


def measure_waits(expectations: Iterable[Expectation], records: Records) -> Waits:
    """Time in which delivery was impossible is taken off. No fault restarts the count."""
    queues: dict[tuple[int, Channel], list[Expectation]] = defaultdict(list)
    for expected in expectations:
        queues[expected.subscriber.id, expected.channel].append(expected)
    waits = Waits([], [])
    for (id_, channel), queue in queues.items():
        blocked = [Span(fault.start, fault.end) for fault in records.faults if id_ in fault.blocked]
        blocked = _merged(blocked + records.disablings.get(id_, []))
        due = [
            span for item in queue if not is_given_up(item, records) for span in _due_spans(item)
        ]
        arrived = sorted(copy.at for expected in queue for copy in expected.copies)
        silent = [part for span in _merged(due) for part in _split(span, arrived)]
        for spans, longest in (silent, waits.silences), (due, waits.delays):
            if spans:
                seconds, start = max((_length(span, blocked), span.start) for span in spans)
                longest.append(Wait(seconds, f"subscription {id_} by {channel} from {start:.2f}"))
    return waits


def _due_spans(expected: Expectation) -> Iterator[Span]:
    since = expected.order.created_at
    for copy in expected.copies:
        yield Span(min(since, copy.at), copy.at)
        if copy.confirmed:
            return
        since = copy.ended_at
    if since < expected.subscriber.deleting_at < inf:
        yield Span(since, expected.subscriber.deleting_at)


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


def _length(span: Span, blocked: Iterable[Span]) -> float:
    excused = sum(max(min(span.end, end) - max(span.start, start), 0) for start, end in blocked)
    return span.end - span.start - excused
