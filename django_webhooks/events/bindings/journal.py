"""Notes that follow a transaction: a rollback undoes them, and they are acted on at its commit.

Django has no hook before a commit, so a journal wraps the public transaction methods of the one
connection that it belongs to. Savepoints may be raw SQL, so it learns of those from the statements.
"""

import re
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from django_webhooks.events.bindings import internals

Table = dict[Any, Any]

_COMMENTS = re.compile(r"(?:\s+|/\*.*?\*/|--[^\n]*)*+", re.DOTALL)
_SAVEPOINT = re.compile(
    r"(savepoint|release|rollback)(?:\s+(?:work|transaction)\b)?(?:\s+to\b)?(?:\s+savepoint\b)?"
    r"\s*[\"`]?(\w*)",
    re.IGNORECASE,
)
_WRITES = ("insert", "update", "delete", "truncate", "merge", "replace", "with", "call", "do ")


class Savepoint(NamedTuple):
    name: str
    # How many steps there were to undo when it was made.
    depth: int


class Journal:
    def __init__(self, db: Any) -> None:
        self.db = db
        # Called in place of the commit while there are notes, with the real commit.
        self.around_commit: Callable[[Callable[[], None]], None] = lambda commit: commit()
        # Called with the lower-case SQL of each write while there are notes, but see
        # `own_statements`.
        self.before_write: list[Callable[[str], None]] = []
        self.commits = 0
        # Whether the connection has written anything since the first commit that kept its notes.
        self.has_written = False
        self._tables: list[Table] = []
        self._undo: list[tuple[Table, Hashable, Any]] = []
        # A savepoint that is not listed is older than every note of this transaction.
        self._savepoints: list[Savepoint] = []
        self._has_committed_notes = False
        self._is_own = False
        db.commit = partial(self._commit, db.commit)
        db.rollback = partial(self._rollback, db.rollback)
        db.close = partial(self._close, db.close)
        db.set_autocommit = partial(self._set_autocommit, db.set_autocommit)
        # At the front, because Django removes the host's own wrappers from the end.
        db.execute_wrappers.insert(0, self._execute)

    @property
    def has_notes(self) -> bool:
        return any(self._tables) or bool(self._undo)

    def new_table(self) -> Table:
        """A dict to keep notes in. Change it only through `put`."""
        self._tables.append({})
        return self._tables[-1]

    def drop_table(self, table: Table) -> None:
        self._tables = [each for each in self._tables if each is not table]

    def put(self, table: Table, key: Hashable, note: Any) -> None:
        """None removes the note."""
        if self._savepoints or self._has_committed_notes:
            self._undo.append((table, key, table.get(key)))
        _put(table, key, note)

    def committed(self, *, keep_notes: bool) -> None:
        self.commits += 1
        if not self._has_committed_notes:
            self.has_written = False
        if keep_notes:
            self._undo.clear()
            self._savepoints.clear()
            self._has_committed_notes = True
        else:
            self.clear()

    def roll_back(self) -> None:
        """Undoes the notes of this transaction."""
        if self._has_committed_notes:
            self._undo_until(0)
            self._savepoints.clear()
        else:
            self.clear()

    def clear(self) -> None:
        for table in self._tables:
            table.clear()
        self._undo.clear()
        self._savepoints.clear()
        self._has_committed_notes = False

    @contextmanager
    def own_statements(self) -> Iterator[None]:
        """For writes whose effect is known, and of which `before_write` need not hear."""
        was_own = self._is_own
        self._is_own = True
        try:
            yield
        finally:
            self._is_own = was_own

    def _commit(self, commit: Callable[[], None]) -> None:
        # Django refuses a commit inside a block.
        if self.has_notes and not internals.in_atomic_block(self.db):
            self.around_commit(commit)
        else:
            commit()
            self.commits += 1

    def _rollback(self, rollback: Callable[[], None]) -> None:
        rollback()
        self.roll_back()

    def _close(self, close: Callable[[], None]) -> None:
        close()
        if internals.has_lost_its_transaction(self.db):
            self.roll_back()

    def _set_autocommit(
        self, switch: Callable[..., None], autocommit: bool, *args: Any, **kwargs: Any
    ) -> None:
        # MySQL and SQLite commit an open transaction when autocommit comes back.
        has_uncommitted_notes = self._undo if self._has_committed_notes else self.has_notes
        if autocommit and has_uncommitted_notes:
            self._commit(partial(switch, autocommit, *args, **kwargs))
        else:
            switch(autocommit, *args, **kwargs)

    def _execute(self, execute: Callable[..., Any], sql: Any, *rest: Any) -> Any:
        if not (self.has_notes and isinstance(sql, str)):
            return execute(sql, *rest)
        statement = _COMMENTS.sub("", sql, count=1).lower()
        if control := _SAVEPOINT.match(statement):
            result = execute(sql, *rest)
            self._follow(*control.groups())
            return result
        if statement.startswith(_WRITES):
            self.has_written = True
            if not self._is_own:
                self._announce(statement)
        return execute(sql, *rest)

    def _announce(self, statement: str) -> None:
        with self.own_statements():
            for listener in self.before_write:
                listener(statement)

    def _follow(self, verb: str, name: str) -> None:
        if verb == "savepoint":
            self._savepoints.append(Savepoint(name, len(self._undo)))
            return
        while self._savepoints and self._savepoints[-1].name != name:
            self._savepoints.pop()
        if verb == "release":
            del self._savepoints[-1:]
        elif self._savepoints:
            self._undo_until(self._savepoints[-1].depth)
        else:
            self.roll_back()
        if not (self._savepoints or self._has_committed_notes):
            self._undo.clear()

    def _undo_until(self, depth: int) -> None:
        while len(self._undo) > depth:
            _put(*self._undo.pop())


def _put(table: Table, key: Hashable, note: Any) -> None:
    if note is None:
        table.pop(key, None)
    else:
        table[key] = note
