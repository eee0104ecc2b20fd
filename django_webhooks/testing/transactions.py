"""Django's `TestCase` never commits, so the end of the host's outermost block stands for that."""

from collections.abc import Callable
from functools import partial

from django_webhooks.events.bindings import committing, internals, save_calls
from django_webhooks.events.bindings.ledger import Ledger
from django_webhooks.models import database

_NO_SAVEPOINT = "django_webhooks"


def stand_in_for_commits(ledger: Ledger) -> "_Commits":
    commits: _Commits | None = vars(ledger.db).get("webhooks_test_commits")
    if commits is None:
        commits = vars(ledger.db)["webhooks_test_commits"] = _Commits(ledger)
    if not commits.is_committing:
        internals.name_outermost_block(ledger.db, _NO_SAVEPOINT)
    return commits


def on_commit(real: Callable[..., None], callback: Callable[[], None]) -> None:
    db = database.connection()
    if not internals.in_test(db):
        real(callback)
    elif internals.in_transaction(db):
        stand_in_for_commits(committing.ledger_of(db)).add(callback)
    else:
        callback()


class _Commits:
    def __init__(self, ledger: Ledger) -> None:
        self.is_committing = False
        self._ledger = ledger
        self._db = ledger.db
        self._callbacks: dict[int, Callable[[], None]] = ledger.journal.new_table()
        self._db.savepoint_commit = partial(self._release, self._db.savepoint_commit)
        self._db.savepoint_rollback = partial(self._roll_back, self._db.savepoint_rollback)

    def add(self, callback: Callable[[], None]) -> None:
        self._ledger.journal.put(self._callbacks, self._ledger.now(), callback)

    def _release(self, release: Callable[[str], None], savepoint_id: str) -> None:
        def end_block() -> None:
            if savepoint_id != _NO_SAVEPOINT:
                release(savepoint_id)

        is_outermost = internals.in_test(self._db) and not internals.in_transaction(self._db)
        if is_outermost and self._ledger.journal.has_notes:
            self._commit(end_block, partial(self._db.savepoint_rollback, savepoint_id))
        else:
            end_block()

    def _commit(self, end_block: Callable[[], None], roll_back: Callable[[], None]) -> None:
        callbacks: list[Callable[[], None]] = []

        def commit_host() -> None:
            for number in list(self._callbacks):
                callbacks.append(self._callbacks[number])
                self._ledger.journal.put(self._callbacks, number, None)
            end_block()

        self.is_committing = True
        try:
            # Nobody else sees a test's rows, and its locks would last until the test ends.
            committing.commit(self._ledger, commit_host, roll_back=roll_back, take_turns=False)
        except BaseException:
            if save_calls.is_under_way():
                # Django marks the test's transaction as broken, though the savepoint has undone it.
                save_calls.on_return(self, partial(internals.mark_for_rollback, self._db, False))
            raise
        finally:
            self.is_committing = False
        for callback in callbacks:
            callback()

    def _roll_back(self, roll_back: Callable[[str], None], savepoint_id: str) -> None:
        if savepoint_id == _NO_SAVEPOINT:
            internals.mark_for_rollback(self._db, True)
            self._ledger.journal.roll_back()
        else:
            roll_back(savepoint_id)
