"""The events that a transaction owes, and how repeats fold.

An owed event is open at first: it has only its object's key, and is made from a fresh read at the
commit. When its object is about to contradict it, or to go, it is closed with a snapshot.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from datetime import datetime
from functools import cache
from itertools import count
from typing import Any, NamedTuple, Protocol

from django.db import Error
from django.db.models import Model
from django.db.models.signals import post_save

from django_webhooks import tenants
from django_webhooks.events import drafting, locating, serializing
from django_webhooks.events.bindings import rows
from django_webhooks.events.bindings.binding import covering
from django_webhooks.events.bindings.context import Context
from django_webhooks.events.bindings.journal import Journal, Table
from django_webhooks.events.bindings.rows import Row, Values
from django_webhooks.events.drafting import Draft
from django_webhooks.queue.outbox import NewEvent
from django_webhooks.registry import Declaration

# How many rows are read, and how many events are stored, together.
BATCH = 1000

_DELETES = re.compile(r"\b(delete|truncate)\b")
_UPDATES = re.compile(r"\b(update|replace)\b")


class Source(NamedTuple):
    """The object that changed, and where."""

    model: type[Model]
    pk: Any
    context: Context

    @property
    def key(self) -> Hashable:
        """The same for every model of the object's family, and different in each schema."""
        return self.context.schema, tenants.root_model(self.model), self.pk


class Snapshot(NamedTuple):
    """An event as its object stood at one moment."""

    moment: int
    drafts: Sequence[Draft] | None
    # Kept only if no drafts could be made yet, as when a row that it refers to is inserted later.
    row: Row | None = None
    # The columns that the model's bindings have as `fields`.
    watched: Values = {}


class Owed(NamedTuple):
    type: Declaration
    source: Source
    at: datetime
    # The signal's arguments. Without `instance`, that is the object as it is read, with `marks`.
    arguments: Mapping[str, Any]
    marks: Values = {}
    # The binding's `fields`, their values before the change, and their columns after it.
    fields: tuple[str, ...] = ()
    previous: Values = {}
    kept: Values = {}
    # For a host's own signal: the row at that time. Signals that say different things do not fold.
    signalled: Row | None = None
    # Counts up with each change in the transaction.
    change: int = -1
    snapshot: Snapshot | None = None
    is_closed: bool = False

    def is_contradicted_by(self, row: Row) -> bool:
        return bool(self.kept) and row.differs(row.replace(self.kept), self.fields)

    def drafts(self, row: Row) -> list[Draft]:
        arguments = self.arguments
        if not self.signalled:
            arguments = {**arguments, "instance": row.marked(self.marks)}
        return self.drafts_of(row, arguments)

    def drafts_of(self, data: Any, arguments: Mapping[str, Any]) -> list[Draft]:
        context = {"previous": self.previous, "signal": arguments}

        def make() -> list[Draft]:
            with serializing.site_locale():
                # Built here, since an object may remember the language that it was built in.
                shown = data.as_requested() if isinstance(data, Row) else data
                owners = locating.owners(self.type, shown, None)
                return drafting.drafts(self.type, shown, owners, self.at, context)

        return self.source.context.call(make)


class Watch(Protocol):
    """Remembers rows, so that a change that sends no signal can be seen."""

    def last_seen(self, source: Source) -> Row | None: ...

    def remember(self, source: Source, row: Row | None) -> None: ...


class _Object(NamedTuple):
    # The numbers of its open events.
    open: tuple[int, ...] = ()
    # The last change that added or closed one of its events.
    change: int = -1


class Ledger:
    def __init__(self, db: Any) -> None:
        self.db = db
        self.journal = Journal(db)
        self.journal.before_write.append(self._take_snapshots)
        # In the order of their numbers. A `NewEvent` was emitted by hand, and lacks its deliveries.
        self.events: dict[int, Owed | NewEvent] = self.journal.new_table()
        # The numbers that were added since the last commit.
        self.uncommitted: dict[int, bool] = self.journal.new_table()
        # What was held back at that commit, for an event whose `save()` had not returned.
        self.held: dict[int, Sequence[Draft]] = self.journal.new_table()
        # Marks those holds in the database. It is new for each outermost `save()`.
        self.hold_owner = ""
        self.deletions: dict[Hashable, Any] = self.journal.new_table()
        # For a tenant's key: each moment at which its tenant was retired, and the key that it got.
        self.retired: dict[str, tuple[tuple[int, str], ...]] = self.journal.new_table()
        # To do after the events are stored, and before the commit.
        self.last_steps: dict[Hashable, Callable[[], None]] = self.journal.new_table()
        self.watches: dict[int, Watch] = self.journal.new_table()
        self._objects: dict[Hashable, _Object] = self.journal.new_table()
        # The open events that have no snapshot, by their model and the columns that they keep.
        self._without_snapshot: dict[tuple[type[Model], tuple[str, ...]], Table] = {}
        self._counter = count()

    def now(self) -> int:
        """A moment in the transaction, later than all before it."""
        return next(self._counter)

    def open_events(self, source: Source) -> dict[int, Owed]:
        events = {n: self.events.get(n) for n in self._objects.get(source.key, _Object()).open}
        return {n: e for n, e in events.items() if isinstance(e, Owed) and not e.is_closed}

    def put(self, number: int, event: Owed | NewEvent | None) -> None:
        """None removes it."""
        if _lacks_snapshot(old := self.events.get(number)):
            self.journal.put(self._without_snapshot_like(old), number, None)
        if _lacks_snapshot(event):
            self.journal.put(self._without_snapshot_like(event), number, True)
        if event is None:
            self.journal.put(self.uncommitted, number, None)
        self.journal.put(self.events, number, event)

    def append(self, event: Owed | NewEvent) -> int:
        number = self.now()
        self.put(number, event)
        self.journal.put(self.uncommitted, number, True)
        return number

    def add(self, source: Source, fired: Iterable[Owed]) -> None:
        """Notes the events of one change. Each is folded into the open one of its type, if any."""
        change = self.now()
        for new in fired:
            event = new._replace(change=change)
            same_type = ((n, e) for n, e in self.open_events(source).items() if e.type is new.type)
            number, old = next(same_type, (-1, None))
            if old and old.signalled and new.signalled and old.arguments != new.arguments:
                self.close(number, self.snapshot(old, old.signalled))
            elif old:
                event = _folded(old, event)
                # It keeps its place, unless that would put it before a later change's event.
                if old.change == self._objects[source.key].change:
                    self.put(number, event._replace(at=old.at, change=old.change))
                    self.journal.put(self.uncommitted, number, True)
                    continue
                self.put(number, None)
            numbers = (*self.open_events(source), self.append(event))
            self.journal.put(self._objects, source.key, _Object(numbers, change))

    def close(self, number: int, snapshot: Snapshot) -> None:
        event = self.events[number]
        assert isinstance(event, Owed)
        self.put(number, event._replace(snapshot=snapshot, is_closed=True, signalled=None))
        numbers = tuple(self.open_events(event.source))
        self.journal.put(self._objects, event.source.key, _Object(numbers, self.now()))

    def drop_snapshots(self, source: Source) -> None:
        """For after a save, which has made them out of date."""
        for number, event in self.open_events(source).items():
            if event.snapshot:
                self.put(number, event._replace(snapshot=None))

    def forget_objects(self) -> None:
        """Frees memory, once every event is stored."""
        for key in list(self._objects):
            self.journal.put(self._objects, key, None)

    def snapshot(self, event: Owed, row: Row | None) -> Snapshot:
        row = row and rows.read_as(self.db, event.source.model, row)
        if row is None:
            return Snapshot(self.now(), [])
        watched = row.values_of(watched_fields(row.model))
        try:
            return Snapshot(self.now(), event.drafts(row), watched=watched)
        except Error:
            raise
        except Exception:
            # The host is half-way through its work. If it still fails at the commit, that raises.
            return Snapshot(self.now(), None, row.replace({}), watched)

    def closed(self, event: Owed, drafts: Sequence[Draft]) -> Owed:
        return event._replace(snapshot=Snapshot(self.now(), drafts), is_closed=True)

    def with_rows(self, numbers: Iterable[int], act: Callable[[int, Row | None], None]) -> None:
        """Reads the rows of these open events, and acts on each in the context of its change."""
        together: dict[int, Source] = {}
        for number in numbers:
            event = self.events.get(number)
            if not isinstance(event, Owed) or event.is_closed:
                continue
            if together and not _can_join(together, event.source):
                self._read_together(together, act)
                together = {}
            together[number] = event.source
        if together:
            self._read_together(together, act)

    def _read_together(
        self, sources: Mapping[int, Source], act: Callable[[int, Row | None], None]
    ) -> None:
        keys = defaultdict(set)
        for source in sources.values():
            keys[source.model].add(source.pk)

        def read_and_act() -> None:
            found = {model: rows.read_many(self.db, model, pks) for model, pks in keys.items()}
            for number, source in sources.items():
                act(number, found[source.model].get(source.pk))

        next(iter(sources.values())).context.run(read_and_act)

    def _without_snapshot_like(self, event: Any) -> Table:
        kind = event.source.model, tuple(event.kept)
        if kind not in self._without_snapshot:
            self._without_snapshot[kind] = self.journal.new_table()
        return self._without_snapshot[kind]

    def _take_snapshots(self, statement: str) -> None:
        """`update()`, a fast deletion and raw SQL send no signal before they change a row."""

        def keep(number: int, row: Row | None) -> None:
            event = self.events.get(number)
            if isinstance(event, Owed) and row:
                as_fired = row.replace(event.kept)
                self.put(number, event._replace(snapshot=self.snapshot(event, as_fired)))

        for (model, columns), numbers in list(self._without_snapshot.items()):
            if not numbers:
                continue
            if _may_delete(statement, model) or _may_update(statement, model, columns):
                self.with_rows(sorted(numbers), keep)


def watched_fields(model: type[Model]) -> set[str]:
    return {name for binding in covering(post_save, model) for name in binding.fields}


def is_deletion(statement: str) -> bool:
    return bool(_DELETES.search(statement))


def _may_delete(statement: str, model: type[Model]) -> bool:
    """Whether it may delete rows of this model, or rows that they refer to."""
    return is_deletion(statement) and _names_any(statement, _tables_it_depends_on(model))


def _may_update(statement: str, model: type[Model], columns: Sequence[str]) -> bool:
    fields: list[Any] = [model._meta.get_field(column) for column in columns]
    return (
        bool(_UPDATES.search(statement))
        and _names_any(statement, [field.model._meta.db_table for field in fields])
        and _names_any(statement, [field.column for field in fields])
    )


def _names_any(statement: str, names: Iterable[str]) -> bool:
    return any(re.search(rf"(?<!\w){re.escape(name.lower())}(?!\w)", statement) for name in names)


@cache
def _tables_it_depends_on(model: type[Model]) -> set[str]:
    """Its own, and every table that its foreign keys lead to, at any depth."""
    models = [model]
    for each in models:
        targets: set[Any] = {field.related_model for field in each._meta.concrete_fields}
        models += targets - {None, *models}
    return {each._meta.db_table for each in models}


def _lacks_snapshot(event: Owed | NewEvent | None) -> bool:
    return isinstance(event, Owed) and event.snapshot is None


def _can_join(together: Mapping[int, Source], source: Source) -> bool:
    return len(together) < BATCH and next(iter(together.values())).context.is_same(source.context)


def _folded(old: Owed, new: Owed) -> Owed:
    arguments = dict(new.arguments)
    if old.arguments.get("created"):
        arguments["created"] = True
    # Its serializer may need the child that it first was, not the parent that it was saved as.
    is_narrower = issubclass(new.source.model, old.source.model)
    model = new.source.model if is_narrower else old.source.model
    return new._replace(
        source=new.source._replace(model=model),
        arguments=arguments,
        fields=tuple(dict.fromkeys(old.fields + new.fields)),
        previous={**new.previous, **old.previous},
        kept={**old.kept, **new.kept},
    )
