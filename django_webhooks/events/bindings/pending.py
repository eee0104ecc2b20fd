"""The events that a transaction owes: how repeats fold, and when each payload is settled."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import partial
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

from django.core.exceptions import ObjectDoesNotExist
from django.db import connections
from django.db.models import Model

from django_webhooks import tenants
from django_webhooks.events import emitting, failures, search
from django_webhooks.events.bindings import rows
from django_webhooks.events.bindings.journal import Journal
from django_webhooks.events.bindings.rows import Row, Values
from django_webhooks.events.emitting import Draft, Drafted
from django_webhooks.models import clock, database
from django_webhooks.queue.outbox import NewEvent

if TYPE_CHECKING:
    from django_webhooks.events.types import EventType

logger = logging.getLogger("django_webhooks")

# How many events are read, serialised and stored together.
BATCH = 500
# A serializer may save a bound object, whose own serializer may do the same.
MAX_ROUNDS = 10


class Fired(NamedTuple):
    """A binding that a change has matched."""

    type: "EventType"
    arguments: Mapping[str, Any]
    previous: Values = {}
    # The values of `fields` that it fired on, by column.
    kept: Values = {}
    # What a host's own signal said. Two that say different things are not repeats.
    details: Mapping[str, Any] | None = None

    def draft(self, data: Any) -> list[Draft]:
        return self.type.draft(data, previous=self.previous, signal=self.arguments)

    def after(self, earlier: "Fired") -> "Fired":
        created = {"created": True} if earlier.arguments.get("created") else {}
        return self._replace(
            arguments={**self.arguments, **created},
            previous={**self.previous, **earlier.previous},
            kept={**earlier.kept, **self.kept},
        )


class Open(NamedTuple):
    """An event whose payload is still to be made."""

    fired: Fired
    model: type[Model]
    pk: Any
    at: datetime
    change: int
    # The row as last read, if it was, and the connection's count of statements at that time.
    row: Row | None
    read_at: int


class Tracked(NamedTuple):
    """An object that this transaction has changed."""

    # The number of each type's open event.
    open: Mapping["EventType", int] = {}
    # The last change that added or settled one of its events.
    change: int = -1
    # From `pre_delete` to `post_delete`: the events of the deletion, by the model being deleted.
    deleting: Mapping[type[Model], Mapping["EventType", list[Draft]]] = {}


class Pending(Journal):
    def __init__(self, db: Any) -> None:
        super().__init__(db)
        # In the order of their numbers. A `NewEvent` is stored already, but not its deliveries.
        self.events: dict[int, Open | Drafted | NewEvent] = self.new_table()
        self._objects: dict[tuple[type[Model], Any], Tracked] = self.new_table()
        self._numbers = count()

    @property
    def is_due(self) -> bool:
        return bool(self.events)

    def tracked(self, model: type[Model], pk: Any) -> Tracked:
        return self._objects.get((tenants.root_model(model), pk), _UNTOUCHED)

    def track(self, model: type[Model], pk: Any, **changes: Any) -> None:
        tracked = self.tracked(model, pk)._replace(**changes)
        self.put(self._objects, (tenants.root_model(model), pk), tracked)

    def open_events(self, model: type[Model], pk: Any) -> list[tuple[int, Open]]:
        numbers = self.tracked(model, pk).open.values()
        return [(n, event) for n in numbers if isinstance(event := self.events.get(n), Open)]

    def append(self, event: Open | Drafted | NewEvent) -> int:
        number = next(self._numbers)
        self.put(self.events, number, event)
        return number

    def add(
        self, model: type[Model], pk: Any, fired: Sequence[Fired], row: Row | None, read_at: int
    ) -> None:
        """Notes the events of one change. Each is folded into the open one of its type, if any."""
        change = next(self._numbers)
        for new in fired:
            event = Open(new, model, pk, clock.now(), change, row, read_at)
            number = self.tracked(model, pk).open.get(new.type, -1)
            if isinstance(old := self.events.get(number), Open):
                if (
                    None not in (new.details, old.fired.details)
                    and new.details != old.fired.details
                ):
                    self.settle(number, old, old.row)
                else:
                    event = _folded(old, event)
                    # It keeps its place, unless that would put it before a later change's event.
                    if old.change == self.tracked(model, pk).change:
                        self.put(self.events, number, event._replace(at=old.at, change=old.change))
                        continue
                    self.put(self.events, number, None)
            open_ = {**self.tracked(model, pk).open, new.type: self.append(event)}
            self.track(model, pk, open=open_, change=change)

    def settle(self, number: int, event: Open, row: Row | None) -> None:
        """Makes an event's payload now, because its object is about to contradict it."""
        self.put(self.events, number, _drafted(event, row))
        self.track(event.model, event.pk, change=next(self._numbers))

    def flush(self) -> None:
        for _ in range(MAX_ROUNDS):
            numbers, statements = sorted(self.events), self.statements
            for start in range(0, len(numbers), BATCH):
                batch = [self._take(number) for number in numbers[start : start + BATCH]]
                self._store(list(self._draft(batch, statements)))
            if not self.events:
                return
        raise RecursionError("An event's serializer keeps saving objects that emit more events.")

    def _take(self, number: int) -> Open | Drafted | NewEvent | None:
        event = self.events.get(number)
        self.put(self.events, number, None)
        return event

    def _draft(
        self, events: Sequence[Open | Drafted | NewEvent | None], statements: int
    ) -> Iterator[Drafted | NewEvent]:
        stale = defaultdict(set)
        for event in events:
            if isinstance(event, Open) and not (event.row and event.read_at == statements):
                stale[event.model].add(event.pk)
        fresh = {model: rows.read_many(self.db, model, pks) for model, pks in stale.items()}
        for event in events:
            if isinstance(event, Open):
                yield _drafted(event, fresh.get(event.model, {}).get(event.pk))
            elif event:
                yield event

    def _store(self, events: Sequence[Drafted | NewEvent]) -> None:
        if self.db.alias == database.alias():
            emitting.store_in_order(events)
        else:
            # No transaction spans two databases. Waiting at least sends nothing that is undone.
            self.after_commit(partial(_store_after_commit, events))


_UNTOUCHED = Tracked()


def of(db: Any) -> Pending:
    pending: Pending | None = vars(db).get("webhooks_pending")
    return pending or vars(db).setdefault("webhooks_pending", Pending(db))


def is_due(db: Any) -> bool:
    return "webhooks_pending" in vars(db) and of(db).is_due


def _folded(old: Open, new: Open) -> Open:
    new = new._replace(fired=new.fired.after(old.fired))
    if issubclass(new.model, old.model) and new.row:
        return new
    # Its serializer may need the child that it first was, not the parent that it was saved as.
    model = new.model if issubclass(new.model, old.model) else old.model
    return new._replace(model=model, row=old.row, read_at=old.read_at)


def _drafted(event: Open, row: Row | None) -> Drafted:
    # `update()` and raw SQL send no signal, so their changes to kept values show only here.
    if row is None or not row.holds(event.fired.kept):
        return Drafted(event.fired.type, _drafts_as_fired(event), event.at)
    try:
        return Drafted(event.fired.type, event.fired.draft(row.instance), event.at)
    except ObjectDoesNotExist:
        # For a dangling foreign key, the host expects the IntegrityError of the commit.
        if (db := connections[row.using]).features.can_defer_constraint_checks:
            db.check_constraints([row.model._meta.db_table])
        raise


def _drafts_as_fired(event: Open) -> list[Draft]:
    if event.row is None:
        return []
    try:
        return event.fired.draft(event.row.instance)
    except ObjectDoesNotExist:
        # Raising would refuse a deletion that the host is free to make.
        logger.warning(
            "Left out %s for %s: its transaction deleted a row that it refers to.",
            event.fired.type.name,
            search.object_key(event.row.instance),
        )
        return []


def _store_after_commit(events: Sequence[Drafted | NewEvent]) -> None:
    for event in events:
        if isinstance(event, Drafted) and event.drafts:
            with failures.contained(event.type, event.drafts[0].about.key):
                store_now(event)


def store_now(drafted: Drafted, idempotency_digest: str | None = None) -> list[NewEvent]:
    """Stores events at once. Their deliveries queue behind those that the transaction owes."""
    db, new = database.connection(), emitting.address([drafted], idempotency_digest)
    if not is_due(db):
        emitting.write(new)
        return new
    emitting.write([item._replace(subscribers=[]) for item in new])
    for item in new:
        if not item.event._state.adding:
            of(db).append(item)
    return new
