"""The stored events that a subscription would take now, and has no delivery for."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from time import monotonic
from typing import NamedTuple
from uuid import UUID

from django_webhooks.events import taking
from django_webhooks.events.taking import Refusal, Taker
from django_webhooks.models import Event, Subscription, clock
from django_webhooks.models.resend import Lacking
from django_webhooks.subscriptions import counting

# What is in memory at once.
STRETCH_EVENTS = 1000
STRETCH_BYTES = 8 * 1024 * 1024
COUNTING_SECONDS = 2.0
MAX_NAMED = 5


@dataclass
class PastEvents:
    """What `backfill` would send, and when the first and last were emitted."""

    as_of: datetime
    total: int = 0
    oldest: datetime | None = None
    newest: datetime | None = None
    # Not in `total`: they were not stored in the subscription's payload version.
    lacking: list[Lacking] = field(default_factory=list)
    # The id that counting had reached when its time ran out.
    counted_to: UUID | None = None

    @property
    def is_complete(self) -> bool:
        """If not, the counts are of the oldest events only, and there may be more."""
        return self.counted_to is None

    @property
    def lacking_version(self) -> int:
        return sum(group["count"] for group in self.lacking)


class Span(NamedTuple):
    """The event ids above `after`, up to and including `last`."""

    after: UUID
    last: UUID

    @classmethod
    def between(cls, since: datetime | None, until: datetime) -> "Span":
        start = max(since.astimezone(), taking.horizon()) if since else taking.horizon()
        return cls(clock.first_id_at(start), clock.first_id_at(until))


class Walk:
    """Goes through a tenant's events, oldest first, a bounded stretch at a time."""

    def __init__(self, subscription: Subscription, span: Span, left_out: Sequence[Span]) -> None:
        self.subscription = subscription
        self.position = span.after
        self._last = span.last
        self._left_out = left_out

    @property
    def is_over(self) -> bool:
        return self.position >= self._last

    def step(self, most: int = STRETCH_EVENTS) -> list[Event]:
        """The next events that are still to be judged. There may be none before the end."""
        last = self._last
        for span in self._left_out:
            if span.after <= self.position < span.last:
                self.position = span.last
                return []
            if self.position < span.after:
                last = min(last, span.after)
        edge = self._edge(last, min(most, STRETCH_EVENTS))
        events = taking.candidates(self.subscription).filter(pk__gt=self.position, pk__lte=edge)
        if not self.subscription.filter:
            events = events.defer("payload")
        self.position = edge
        return list(events.order_by("pk"))

    def stop_before(self, event: Event) -> None:
        """Goes back, so that the next step starts with this event."""
        self.position = UUID(int=event.pk.int - 1)

    def _edge(self, last: UUID, most: int) -> UUID:
        """Found first, so that no query reads on through all that has its delivery already."""
        own = Event.objects.filter(tenant=self.subscription.tenant_id)
        ahead = own.filter(pk__gt=self.position, pk__lte=last).order_by("pk")
        total = 0
        for count, (id_, size) in enumerate(ahead.values_list("pk", "size")[:most], 1):
            total += size
            if count == most or total >= STRETCH_BYTES:
                return id_
        return last


def past_events(
    subscription: Subscription,
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    as_of: datetime | None = None,
    seconds: float | None = None,
) -> PastEvents:
    """Counts what `backfill` would send with the same arguments. It changes nothing.

    It stops after about two seconds, or after `seconds`. See `PastEvents.is_complete`.
    """
    deadline = monotonic() + (COUNTING_SECONDS if seconds is None else seconds)
    counting.check_range(since, until)
    found = PastEvents(as_of=counting.no_later_than_now(as_of))
    current = Subscription.objects.get(pk=subscription.pk)
    span = Span.between(since, counting.end_of_range(until, found.as_of))
    walk = Walk(current, span, left_out=under_way(current))
    taker = Taker(current)
    while not walk.is_over:
        for event in walk.step():
            verdict = taker.judge(event)
            if verdict.refusal is None:
                found.total += 1
                found.oldest = found.oldest or event.created_at
                found.newest = event.created_at
            elif verdict.refusal is Refusal.VERSION:
                note_lacking(found.lacking, event, verdict.version)
        if not walk.is_over and monotonic() >= deadline:
            found.counted_to = walk.position
            break
    return found


def under_way(subscription: Subscription, before: int | None = None) -> list[Span]:
    """What its backfills, or those with an id below `before`, have yet to go through."""
    jobs = subscription.bulk_resends.all().unfinished_backfills()
    if before is not None:
        jobs = jobs.filter(pk__lt=before)
    ends = jobs.values_list("event_position", "until")
    return [Span(position, clock.first_id_at(until)) for position, until in ends if position]


def note_lacking(groups: list[Lacking], event: Event, version: str | None) -> None:
    """Counts the event under its type, and names the first few."""
    group = next((group for group in groups if group["type"] == event.type), None)
    if group is None:
        group = Lacking(type=event.type, version=version or "", count=0, events=[])
        groups.append(group)
    group["count"] += 1
    if len(group["events"]) < MAX_NAMED:
        group["events"].append(str(event.pk))
