"""`watching()`: changes that send no signal go through the bindings too."""

import pickle
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

from django.db import Error, connections, router
from django.db.models import QuerySet
from django.db.models.signals import post_save

from django_webhooks import registry
from django_webhooks.events.bindings import (
    changes,
    committing,
    context,
    deletions,
    internals,
    rows,
    save_calls,
)
from django_webhooks.events.bindings.binding import covering
from django_webhooks.events.bindings.ledger import (
    BATCH,
    Ledger,
    Owed,
    Snapshot,
    Source,
    is_deletion,
)
from django_webhooks.events.bindings.rows import Row
from django_webhooks.events.drafting import Draft
from django_webhooks.models import clock, database


@contextmanager
def watching(queryset: QuerySet[Any]) -> Iterator[None]:
    """Emits for the rows of the queryset that the block changes or deletes, by any means.

    Each goes through its bindings as if it had been saved or deleted. The block is a transaction,
    in which those rows are locked.
    """
    if not isinstance(queryset, QuerySet):
        raise TypeError(f"watching takes a queryset, not {type(queryset).__name__}.")
    model: Any = queryset.model
    using = internals.chosen_database(queryset) or router.db_for_write(model)
    db = connections[using]
    # Nothing can change the rows after the block, so their events need not wait for the commit.
    is_last = not (internals.in_transaction(db) or save_calls.is_under_way())
    with database.atomic(using):
        if not (covering(post_save, model) or deletions.bindings_of(model)):
            yield
            return
        with closing(_Watch(committing.ledger_of(db), queryset.using(using))) as watch:
            yield
            watch.judge(may_store=is_last and using == database.alias())


class _Watch:
    """The rows are kept in a temporary SQLite file, so that memory does not grow with them."""

    def __init__(self, ledger: Ledger, queryset: QuerySet[Any]) -> None:
        self._ledger = ledger
        self._model: Any = queryset.model
        self._context = context.capture(ledger.db)
        self._file = sqlite3.connect("")
        self._file.execute("CREATE TABLE rows (place INTEGER PRIMARY KEY, row, drafts)")
        self._has_drafts = False
        # Where each row is in the file. A rollback undoes a later place, and so restores the row.
        self._places: dict[Any, int] = ledger.journal.new_table()
        self._pks = list(dict.fromkeys(queryset.values_list("pk", flat=True)))
        for batch in self._batches():
            for pk, row in rows.read_many(ledger.db, self._model, batch, lock=True).items():
                self._places[pk] = self._write(row)
        self._number = ledger.now()
        ledger.journal.put(ledger.watches, self._number, self)
        ledger.journal.before_write.append(self._draft_deletions)

    def close(self) -> None:
        journal = self._ledger.journal
        journal.put(self._ledger.watches, self._number, None)
        journal.before_write.remove(self._draft_deletions)
        journal.drop_table(self._places)
        self._file.close()

    def last_seen(self, source: Source) -> Row | None:
        if source.key != self._source(source.pk).key or source.pk not in self._places:
            return None
        return Row(self._model, self._context.using, self._read("row", source.pk))

    def remember(self, source: Source, row: Row | None) -> None:
        if source.key == self._source(source.pk).key and source.pk in self._places:
            whole = row and rows.read_as(self._ledger.db, self._model, row)
            self._ledger.journal.put(self._places, source.pk, whole and self._write(whole))

    def judge(self, *, may_store: bool) -> None:
        def judge_all() -> None:
            for index, batch in enumerate(self._batches()):
                # The last batch is left to the commit, which waits for its objects' turns.
                if index and may_store:
                    committing.store(self._ledger)
                    self._ledger.forget_objects()
                self._judge(batch)

        # Muting is as the block leaves it, and the schema as it found it.
        self._context = self._context._replace(variables=context.capture(self._ledger.db).variables)
        self._context.run(judge_all)

    def _judge(self, batch: Sequence[Any]) -> None:
        ledger = self._ledger
        found = rows.read_many(ledger.db, self._model, batch)
        for pk in batch:
            source = self._source(pk)
            if pk in found:
                changes.catch_up(ledger, source, found[pk])
            elif seen := self.last_seen(source):
                changes.close_gone(ledger, source)
                deletions.append(ledger, self._deletion_events(source, seen))
                changes.remember(ledger, source, None)

    def _draft_deletions(self, statement: str) -> None:
        """Before the block's first deletion of any row, while all relations can be read."""
        is_needed = not self._has_drafts and deletions.bindings_of(self._model)
        if is_needed and is_deletion(statement):
            self._has_drafts = True
            self._context.run(self._draft_all)

    def _draft_all(self) -> None:
        for batch in self._batches():
            for pk, row in rows.read_many(self._ledger.db, self._model, batch).items():
                source = self._source(pk)
                changes.catch_up(self._ledger, source, row)
                try:
                    events = self._events_of(source, row)
                except Error:
                    raise
                except Exception:
                    # The row may stay. If it goes, its events are made then, and that raises.
                    continue
                # The file has a type's name, since the type itself cannot be pickled.
                drafts = {
                    event.type.name: [draft[1:] for draft in event.snapshot.drafts or ()]
                    for event in events
                    if event.snapshot
                }
                update = "UPDATE rows SET drafts = ? WHERE place = ?"
                self._file.execute(update, [pickle.dumps(drafts), self._places.get(pk)])

    def _deletion_events(self, source: Source, seen: Row) -> list[Owed]:
        drafts = self._read("drafts", source.pk)
        if drafts is None:  # A procedure deleted it, or they could not be made earlier.
            return self._events_of(source, seen)
        events = []
        for name, values in drafts.items():
            type_ = registry.declarations[name]
            snapshot = Snapshot(self._number, [Draft(type_, *each) for each in values])
            events.append(Owed(type_, source, clock.now(), {}, snapshot=snapshot, is_closed=True))
        return events

    def _events_of(self, source: Source, row: Row) -> list[Owed]:
        arguments = {"sender": self._model, "using": self._context.using, "origin": None}
        return list(deletions.events_of(self._ledger, source, row, arguments).values())

    def _source(self, pk: Any) -> Source:
        return Source(self._model, pk, self._context)

    def _batches(self) -> Iterator[list[Any]]:
        for start in range(0, len(self._pks), BATCH):
            yield self._pks[start : start + BATCH]

    def _write(self, row: Row) -> int:
        # The row may be a multi-table child's, with more columns.
        own = {column: row.values[column] for column in rows.columns_of(self._model)}
        # psycopg2 gives binary columns as views, which cannot be pickled.
        values = {c: bytes(v) if isinstance(v, memoryview) else v for c, v in own.items()}
        inserted = self._file.execute("INSERT INTO rows (row) VALUES (?)", [pickle.dumps(values)])
        return inserted.lastrowid or 0

    def _read(self, column: str, pk: Any) -> Any:
        found = self._file.execute(f"SELECT {column} FROM rows WHERE place = ?", [self._places[pk]])
        [pickled] = found.fetchone()
        return pickled and pickle.loads(pickled)
