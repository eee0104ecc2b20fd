"""Notes that follow a transaction: a rollback undoes them, and they are acted on before its commit.

Django has no hook before a commit, and its `on_commit` list misses manual savepoints and commits.
So a journal wraps the public transaction methods of the one connection that it belongs to.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Hashable
from functools import partial
from typing import Any

from django.db import transaction

from django_webhooks.events.bindings import internals

Table = dict[Any, Any]

_NO_SAVEPOINT = "django_webhooks"
_WRAPPED = (
    *("commit", "rollback", "close", "set_autocommit"),
    *("savepoint", "savepoint_commit", "savepoint_rollback"),
)


class Journal(ABC):
    def __init__(self, db: Any) -> None:
        self.db = db
        # Counts what the connection has run. While it stands still, what was read is still true.
        self.statements = 0
        self._tables: list[Table] = []
        self._undo: list[tuple[Table, Hashable, Any]] = []
        # How long `_undo` was at each savepoint. One that is not here came before every note.
        self._savepoints: dict[str, int] = {}
        self._after_commit = self.new_table()
        for name in _WRAPPED:
            setattr(db, name, partial(getattr(self, f"_{name}"), getattr(db, name)))
        # At the front, because Django removes the host's own wrappers from the end.
        db.execute_wrappers.insert(0, self._count)

    @abstractmethod
    def flush(self) -> None:
        """Acts on the notes, inside their transaction."""

    @property
    @abstractmethod
    def is_due(self) -> bool:
        """Whether `flush` has anything to do."""

    def new_table(self) -> Table:
        """A dict to keep notes in. Change it only through `put`."""
        self._tables.append({})
        return self._tables[-1]

    def put(self, table: Table, key: Hashable, note: Any) -> None:
        """None removes the note."""
        if not table:
            internals.name_outermost_block(self.db, _NO_SAVEPOINT)
        if self._savepoints:
            self._undo.append((table, key, table.get(key)))
        _put(table, key, note)

    def after_commit(self, callback: Callable[[], None]) -> None:
        self.put(self._after_commit, len(self._after_commit), callback)

    def _clear(self) -> None:
        for table in (*self._tables, self._savepoints):
            table.clear()
        self._undo.clear()

    def _finish(self, commit: Callable[[], None], roll_back: Callable[[], None]) -> None:
        if self.is_due:
            try:
                # Django has left its block by now, and `on_commit` needs one.
                with transaction.atomic(self.db.alias, savepoint=False):
                    self.flush()
            except BaseException:
                self.db.needs_rollback = False
                roll_back()
                raise
        callbacks = list(self._after_commit.values())
        self._clear()
        commit()
        for callback in callbacks:
            callback()

    def _commit(self, commit: Callable[[], None]) -> None:
        if self.db.in_atomic_block:  # Django refuses this.
            commit()
        else:
            self._finish(commit, self.db.rollback)

    def _rollback(self, rollback: Callable[[], None]) -> None:
        rollback()
        self._clear()

    def _close(self, close: Callable[[], None]) -> None:
        close()
        # SQLite stays open when its database is in memory.
        if self.db.connection is None or self.db.closed_in_transaction:
            self._clear()

    def _set_autocommit(
        self, switch: Callable[..., None], autocommit: bool, *args: Any, **kwargs: Any
    ) -> None:
        # MySQL and SQLite commit an open transaction when autocommit comes back.
        if autocommit and self.is_due and not self.db.in_atomic_block:
            self._finish(partial(switch, autocommit, *args, **kwargs), self.db.rollback)
        else:
            switch(autocommit, *args, **kwargs)

    def _savepoint(self, savepoint: Callable[[], str | None]) -> str | None:
        statements, sid = self.statements, savepoint()
        self.statements = statements
        if sid and any(self._tables):
            self._savepoints[sid] = len(self._undo)
        return sid

    def _savepoint_commit(self, release: Callable[[str], None], sid: str) -> None:
        if not internals.in_transaction(self.db):
            # Under `TestCase`, the end of the host's outermost block stands for the commit.
            done = (lambda: None) if sid == _NO_SAVEPOINT else partial(release, sid)
            self._finish(done, partial(self.db.savepoint_rollback, sid))
            return
        statements = self.statements
        release(sid)
        self.statements = statements
        self._savepoints.pop(sid, None)
        if not self._savepoints:
            self._undo.clear()

    def _savepoint_rollback(self, roll_back: Callable[[str], None], sid: str) -> None:
        if sid == _NO_SAVEPOINT:
            self.db.needs_rollback = True
        else:
            roll_back(sid)
        if sid not in self._savepoints:
            self._clear()
        while len(self._undo) > self._savepoints.get(sid, 0):
            _put(*self._undo.pop())

    def _count(self, execute: Callable[..., Any], *statement: Any) -> Any:
        self.statements += 1
        return execute(*statement)


def _put(table: Table, key: Hashable, note: Any) -> None:
    if note is None:
        table.pop(key, None)
    else:
        table[key] = note
