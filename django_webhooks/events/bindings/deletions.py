"""Deletions. Their events are made before the row goes, while its relations can be read."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple

from django.db import connections
from django.db.models import Model
from django.db.models.signals import post_delete, pre_delete

from django_webhooks import tenants
from django_webhooks.events.bindings import changes, committing, context, internals, rows, signals
from django_webhooks.events.bindings.binding import Binding, covering, family
from django_webhooks.events.bindings.journal import Table
from django_webhooks.events.bindings.ledger import BATCH, Ledger, Owed, Snapshot, Source
from django_webhooks.events.bindings.rows import Row, Values
from django_webhooks.models import clock, database


class Deletion(NamedTuple):
    """An object between Django's `pre_delete` and its `post_delete`."""

    # As the most specific of the models that are being deleted.
    source: Source
    # The tables that still have its row. A multi-table child has several.
    tables: frozenset[type[Model]]
    arguments: Values
    marks: Values
    # The row that the events show. None once it is known that our transaction deletes it.
    row: Row | None
    events: Mapping[Binding, Owed]
    # Its open events, with snapshots from before the cascade could change it.
    earlier: Mapping[int, tuple[Owed, Snapshot]]


@cache
def watch(model: type[Model]) -> None:
    """Listens under every name that the model's rows have: its parents, proxies and children."""
    for member in family(tenants.root_model(model)):
        pre_delete.connect(_before, sender=member)
        post_delete.connect(_after, sender=member)


def watch_if_it_has_children(model: type[Model]) -> None:
    """Lets a deletion close the events that its object is owed, before the children go.

    Any other model keeps Django's fast deletion, and the ledger sees the statement instead.
    """
    if not internals.deletes_without_reading(model):
        watch(model)


def bindings_of(model: type[Model]) -> list[Binding]:
    return [*covering(pre_delete, model), *covering(post_delete, model)]


def events_of(
    ledger: Ledger, source: Source, row: Row, arguments: Values, marks: Mapping[str, Any] = {}
) -> dict[Binding, Owed]:
    events = {}
    for binding in bindings_of(source.model):
        own = {**arguments, "signal": binding.signal, "instance": row.marked(marks)}
        if binding.applies(own):
            event = Owed(binding.type, source, clock.now(), {})
            events[binding] = ledger.closed(event, event.drafts_of(row, own))
    return events


def append(ledger: Ledger, events: Iterable[Owed]) -> None:
    """One of each type, after all that the object was owed."""
    now = clock.now()
    for event in {event.type: event for event in events}.values():
        assert event.snapshot
        drafts = [draft._replace(at=now) for draft in event.snapshot.drafts or ()]
        ledger.append(event._replace(snapshot=event.snapshot._replace(drafts=drafts)))


def finish(ledger: Ledger, source: Source, table: type[Model] | None = None) -> None:
    """The object's row has gone from this table, or else from all."""
    deletion: Deletion | None = ledger.deletions.get(source.key)
    if deletion is None:
        return
    gone = {table} if table else deletion.tables
    left = deletion.tables - gone
    rest = deletion._replace(tables=left) if left else None
    ledger.journal.put(ledger.deletions, source.key, rest)
    for number, event in ledger.open_events(source).items():
        if issubclass(event.source.model, tuple(gone)):
            ledger.put(number, None)
    for number, (event, snapshot) in deletion.earlier.items():
        if issubclass(event.source.model, tuple(gone)):
            ledger.put(number, event)
            ledger.close(number, snapshot)
    if not left:
        changes.remember(ledger, source, None)
    # A binding to a parent fires with the parent's own table, which `keep_parents` leaves alone.
    fired = [e for b, e in deletion.events.items() if _first_table(deletion.source, b) in gone]
    append(ledger, fired)


def _before(sender: type[Model], instance: Model, using: str | None = None, **details: Any) -> None:
    # Packages send this by hand, for a row that stays. Django's own has an origin.
    if "origin" not in details or not using or not internals.in_transaction(connections[using]):
        return
    db = connections[using]
    state = vars(instance._state)
    state["webhooks_deleting"] = None
    ledger = committing.ledger_of(db)
    if not (ledger.journal.has_notes or bindings_of(sender)):
        return
    source = Source(sender, rows.key_of(instance), context.capture(db))
    # Only plain values, since a receiver may copy or pickle the instance.
    state["webhooks_deleting"] = (using, source.key)
    tables = frozenset([rows.table_of(sender)])
    if begun := ledger.deletions.get(source.key):
        tables |= begun.tables
        if issubclass(begun.source.model, sender):
            ledger.journal.put(ledger.deletions, source.key, begun._replace(tables=tables))
            return
    if not (bindings_of(sender) or changes.is_followed(ledger, source)):
        row = None
    elif (row := rows.read(db, sender, source.pk)) is None:
        return
    arguments = {**details, "sender": sender, "using": using}
    marks = rows.marks_of(instance)
    earlier = {}
    events = {}
    if row:
        changes.catch_up(ledger, source, row)
        earlier = {n: (e, ledger.snapshot(e, row)) for n, e in ledger.open_events(source).items()}
        events = events_of(ledger, source, row, arguments, marks)
    deletion = Deletion(source, tables, arguments, marks, row, events, earlier)
    ledger.journal.put(ledger.deletions, source.key, deletion)
    if row:
        ledger.journal.put(_unconfirmed(ledger, rows.table_of(sender)), source.key, True)


def _after(sender: type[Model], instance: Model, **details: Any) -> None:
    state = vars(instance._state)
    if "webhooks_deleting" not in state:
        signals.emit(bindings_of(sender), sender, instance=instance, **details)
        return
    noted = state.pop("webhooks_deleting")
    if noted is None:
        return
    using, key = noted
    ledger = committing.ledger_of(connections[using])
    deletion = ledger.deletions.get(key)
    if deletion is None:
        return
    source = deletion.source
    if (deletion.row or deletion.events) and rows.read(ledger.db, sender, source.pk):
        # A package or a trigger has kept the row, so this is a soft deletion.
        ledger.journal.put(ledger.deletions, source.key, None)
        signals.emit(bindings_of(sender), sender, instance=instance, **details)
    else:
        finish(ledger, source, rows.table_of(sender))


def _unconfirmed(ledger: Ledger, table: type[Model]) -> Table:
    """The keys of the deletions whose statement is still to come."""
    by_table: dict[type[Model], Table] = vars(ledger.db).setdefault("webhooks_deleting", {})
    if table not in by_table:
        by_table[table] = ledger.journal.new_table()
        ledger.journal.before_write.append(partial(_confirm, ledger, table, by_table[table]))
    return by_table[table]


def _confirm(ledger: Ledger, table: type[Model], keys: Table, statement: str) -> None:
    """Locks the rows just before Django's own statement would, which adds no deadlock.

    Until now another transaction could change them, or delete them first.
    """
    name = ledger.db.ops.quote_name(table._meta.db_table).lower()
    if not (keys and statement.startswith(f"delete from {name} ")):
        return
    by_model = defaultdict(list)
    for key in list(keys):
        ledger.journal.put(keys, key, None)
        if deletion := ledger.deletions.get(key):
            by_model[deletion.source.model].append(deletion)
    for model, deletions in by_model.items():
        for start in range(0, len(deletions), BATCH):
            _confirm_batch(ledger, model, deletions[start : start + BATCH])


def _confirm_batch(ledger: Ledger, model: type[Model], batch: Sequence[Deletion]) -> None:
    locked = rows.read_many(ledger.db, model, [each.source.pk for each in batch], lock=True)
    changed = []
    for deletion in batch:
        row = locked.get(deletion.source.pk)
        _put_confirmed(ledger, deletion, deletion.events if row else {})
        if row and deletion.row and row.differs(deletion.row):
            changed.append(deletion)
    if not changed or ledger.db.vendor == "sqlite":
        return
    # Our transaction has deleted the children by now. Any other connection still sees them.
    with database.second_connection(ledger.db.alias):
        for deletion in changed:
            row = locked[deletion.source.pk]
            events = deletion.source.context.run(_events_as_committed, ledger, deletion, row)
            _put_confirmed(ledger, deletion, events)


def _put_confirmed(ledger: Ledger, deletion: Deletion, events: Mapping[Binding, Owed]) -> None:
    confirmed = deletion._replace(row=None, events=events)
    ledger.journal.put(ledger.deletions, deletion.source.key, confirmed)


def _events_as_committed(ledger: Ledger, deletion: Deletion, row: Row) -> Mapping[Binding, Owed]:
    source = deletion.source
    committed = rows.read(connections[row.using], source.model, source.pk)
    if committed is None or committed.differs(row):  # Our own transaction changed it.
        return deletion.events
    return events_of(ledger, source, committed, deletion.arguments, deletion.marks)


def _first_table(source: Source, binding: Binding) -> type[Model]:
    """The uppermost table of the object that the binding covers."""
    tables = [rows.table_of(source.model), *rows.table_of(source.model)._meta.all_parents]
    covered = [table for table in tables if issubclass(table, binding.sender)]
    return covered[-1] if covered else tables[0]
