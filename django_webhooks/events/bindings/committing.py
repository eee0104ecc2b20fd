"""Makes the events that a ledger owes, and stores them just before the host's commit."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any
from uuid import uuid4

from django.core.exceptions import ObjectDoesNotExist
from django.db import Error, transaction

from django_webhooks import signals
from django_webhooks.events import emitting, failures, search
from django_webhooks.events.bindings import changes, holds, internals, save_calls, turns
from django_webhooks.events.bindings.ledger import BATCH, Ledger, Owed
from django_webhooks.events.bindings.rows import Row
from django_webhooks.events.drafting import Draft
from django_webhooks.logs import log_error
from django_webhooks.models import Event, caches, database
from django_webhooks.queue.outbox import NewEvent

# A serializer may save a bound object, whose own serializer may do the same.
MAX_ROUNDS = 10


def ledger_of(db: Any) -> Ledger:
    """The connection's ledger, for a caller that is about to note a change."""
    ledger = existing_ledger(db)
    if ledger is None:
        ledger = vars(db)["webhooks_ledger"] = Ledger(db)
        ledger.journal.around_commit = partial(commit, ledger, roll_back=db.rollback)
    if internals.in_test(db):
        signals.changed_under_test_case.send(None, ledger=ledger)
    return ledger


def existing_ledger(db: Any) -> Ledger | None:
    ledger: Ledger | None = vars(db).get("webhooks_ledger")
    return ledger


def store_in_turn(drafts: Sequence[Draft], idempotency_digest: str | None = None) -> list[Event]:
    """Stores events at once. Their deliveries queue behind those that the transaction owes."""
    db = database.connection()
    new = emitting.address(drafts, idempotency_digest)
    ledger = existing_ledger(db)
    if ledger is None or not ledger.events:
        emitting.write(new)
        return [item.event for item in new]
    with ExitStack() as stack:
        if not internals.in_transaction(db):
            stack.enter_context(database.atomic())
        emitting.write([item._replace(subscribers=[]) for item in new])
        for item in new:
            if not item.event._state.adding:
                ledger.append(item)
    return [item.event for item in new]


def commit(
    ledger: Ledger,
    commit_host: Callable[[], None],
    *,
    roll_back: Callable[[], None],
    take_turns: bool = True,
) -> None:
    db = ledger.db
    is_held = bool(ledger.events) and save_calls.may_still_write()
    commits = ledger.journal.commits
    # Holding needs no turn while the row's lock covers it, which it does only in one database.
    may_wait = take_turns and not (is_held and db.alias == database.alias())
    try:
        with _our_transaction(db) as taken:
            # Django has left its block by now, and `on_commit` needs one.
            with transaction.atomic(db.alias, savepoint=False):
                if may_wait and turns.needed(db):
                    taken += turns.take(db, _turns_of(ledger, is_held))
                if is_held:
                    _Commit(ledger).hold()
                else:
                    store(ledger)
                for step in list(ledger.last_steps.values()):
                    step()
            commit_host()
            ledger.journal.committed(keep_notes=is_held)
    except BaseException as error:
        if ledger.journal.commits == commits:
            internals.mark_for_rollback(db, False)
            roll_back()
            caches.abandon_transaction(db.alias, error)
            raise
        if not isinstance(error, Error):
            raise
        log_error("Could not store the events of a transaction in another database", error)
    if is_held:
        save_calls.on_return(ledger, partial(_release, ledger))


def store(ledger: Ledger) -> None:
    """Stores all that is owed so far, in the open transaction."""
    _Commit(ledger).store()


def _release(ledger: Ledger) -> None:
    """Commits an empty transaction, which replaces the holds with the final events."""
    try:
        with database.atomic(ledger.db.alias):
            pass
    except Error as error:
        log_error("Could not release the events of a save, so a worker will", error)
    finally:
        if not internals.in_transaction(ledger.db):
            ledger.journal.clear()


@contextmanager
def _our_transaction(host: Any) -> Iterator[list[int]]:
    """Where our tables are in another database, its transaction ends just after the host's."""
    ours = database.connection()
    # The host may have a transaction open there too, and may yet roll that back.
    is_busy = ours is not host and internals.in_transaction(ours)
    # SQLite's one writer would wait for itself, and no other connection sees a test's rows.
    may_connect = ours.vendor != "sqlite" and not internals.in_test(ours)
    with ExitStack() as stack:
        if is_busy and may_connect:
            stack.enter_context(database.second_connection(ours.alias))
        taken = stack.enter_context(turns.unlocking())
        if ours is not host:
            stack.enter_context(database.atomic())
        yield taken


def _turns_of(ledger: Ledger, is_held: bool) -> set[int]:
    numbers = ledger.uncommitted if is_held else ledger.events
    events = (ledger.events[number] for number in numbers)
    return {turns.number_of(event.source) for event in events if isinstance(event, Owed)}


class _Commit:
    """Makes a ledger's events, and either holds them back or stores them for sending."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        if not ledger.held:
            # What an earlier save left, or a forked process holds, must not pass for our own.
            ledger.hold_owner = uuid4().hex
        self._has_written = ledger.journal.has_written
        self._still_held: set[int] = set()

    def hold(self) -> None:
        ledger = self._ledger
        for batch in self._batches(ledger.uncommitted):
            made = self._make(batch, self._drafts_to_hold)
            addressed = iter(emitting.address_in_order(_flattened(made)))
            new = []
            for number, items in made.items():
                new.append(holds.Hold(number, self._turn(number), [next(addressed) for _ in items]))
                ledger.journal.put(ledger.held, number, items)
                ledger.journal.put(ledger.uncommitted, number, None)
            holds.keep(ledger.hold_owner, new)

    def store(self) -> None:
        ledger = self._ledger
        for batch in self._batches(ledger.events):
            earlier: list[NewEvent] = []
            if ledger.held or turns.needed(ledger.db):
                taken = holds.take(ledger.hold_owner, set(map(self._turn, batch)))
                self._still_held |= taken.own_numbers
                earlier = taken.earlier
            made = self._make(batch, self._final_drafts)
            for number in made:
                ledger.put(number, None)
            unsent = {n: items for n, items in made.items() if not self._was_sent(n, items)}
            emitting.write(emitting.address_in_order([*earlier, *_flattened(unsent)]))

    def _batches(self, waiting: dict[int, Any]) -> Iterator[list[int]]:
        """Goes on until none is waiting, since making one event may add others."""
        for _ in range(MAX_ROUNDS):
            numbers = sorted(waiting)
            for start in range(0, len(numbers), BATCH):
                yield numbers[start : start + BATCH]
            if not waiting:
                return
        raise RecursionError("An event's serializer keeps saving objects that emit more events.")

    def _make(
        self, batch: Sequence[int], draft: Callable[[int, Owed, Row | None], Sequence[Draft]]
    ) -> dict[int, Sequence[Any]]:
        """The drafts of each event. One that a serializer changes is left for the next round."""
        ledger = self._ledger
        of_open: dict[int, tuple[Owed, Sequence[Draft]]] = {}

        def make_open(number: int, row: Row | None) -> None:
            event = ledger.events.get(number)
            if not isinstance(event, Owed) or event.is_closed:
                return
            if row is None:
                ledger.close(number, changes.last_known(ledger, number))
                return
            changes.catch_up(ledger, event.source, row)
            event = ledger.events.get(number)
            if isinstance(event, Owed) and not event.is_closed:
                of_open[number] = event, draft(number, event, row)

        ledger.with_rows(batch, make_open)
        made: dict[int, Sequence[Any]] = {}
        for number in batch:
            event = ledger.events.get(number)
            if isinstance(event, NewEvent):
                made[number] = [event]
            elif event and event.is_closed:
                made[number] = self._to_retired_tenants(event, draft(number, event, None))
            elif number in of_open and of_open[number][0] is event:
                made[number] = of_open[number][1]
        return made

    def _drafts(self, event: Owed, row: Row | None) -> Sequence[Draft]:
        if row:
            return event.drafts(row)
        assert event.snapshot
        if event.snapshot.row:
            return event.source.context.run(event.drafts, event.snapshot.row)
        return event.snapshot.drafts or []

    def _drafts_to_hold(self, number: int, event: Owed, row: Row | None) -> Sequence[Draft]:
        try:
            return self._drafts(event, row)
        except Error:
            raise
        except Exception:
            # The rest of the save may yet write what is missing.
            return []

    def _final_drafts(self, number: int, event: Owed, row: Row | None) -> Sequence[Draft]:
        db = self._ledger.db
        try:
            return self._drafts(event, row)
        except Error:
            raise
        except Exception as error:
            if number in self._ledger.held:
                # Its row is committed, so raising would undo nothing.
                source = event.source
                failures.report(event.type, search.key_of_row(source.model, source.pk), error)
                return self._ledger.held[number]
            # For a dangling foreign key, the host expects the IntegrityError of the commit.
            if isinstance(error, ObjectDoesNotExist) and db.features.can_defer_constraint_checks:
                db.check_constraints([event.source.model._meta.db_table])
            raise

    def _to_retired_tenants(self, event: Owed, drafts: Sequence[Draft]) -> list[Draft]:
        """A tenant that was retired after the snapshot gets it, and not whoever has its key now."""
        assert event.snapshot
        moved = []
        for draft in drafts:
            retirements = self._ledger.retired.get(draft.tenant_key, ())
            later = (key for moment, key in retirements if moment > event.snapshot.moment)
            moved.append(draft._replace(tenant_key=next(later, draft.tenant_key)))
        return moved

    def _was_sent(self, number: int, items: Sequence[Any]) -> bool:
        """Whether someone else has sent its hold, and the save has changed nothing since."""
        held = self._ledger.held.get(number)
        if not held or number in self._still_held:
            return False
        return not self._has_written or list(held) == list(items)

    def _turn(self, number: int) -> int:
        event = self._ledger.events.get(number)
        if isinstance(event, Owed):
            return turns.number_of(event.source)
        # An event that was emitted by hand has no object.
        return int(self._ledger.hold_owner[:15], 16)


def _flattened(made: dict[int, Sequence[Any]]) -> list[Any]:
    return [item for items in made.values() for item in items]
