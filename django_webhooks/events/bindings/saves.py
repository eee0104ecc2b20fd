"""Bindings to `post_save`. They act around the write, before the host's receivers run."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connections
from django.db.models import Model
from django.db.models.signals import post_save

from django_webhooks.events.bindings import deletions, internals, pending, rows, signals
from django_webhooks.events.bindings.binding import Binding, covering
from django_webhooks.events.bindings.internals import TableWrite
from django_webhooks.events.bindings.pending import Fired, Pending
from django_webhooks.events.bindings.rows import Row, Values
from django_webhooks.events.emitting import Drafted
from django_webhooks.models import clock, database

# The ids of the objects that are being saved.
_saving: set[int] = set()


def watch(model: type[Model]) -> None:
    internals.wrap_saves(model, _around_write, _around_save)
    for member in deletions.family(model):
        post_save.connect(_on_post_save, sender=member)


@contextmanager
def _around_save(instance: Model) -> Iterator[None]:
    is_outermost = id(instance) not in _saving
    _saving.add(id(instance))
    try:
        yield
    except Exception as error:
        # Django marks a `TestCase` as broken by a failed save, though this one is already undone.
        if (using := vars(error).pop("webhooks_undone_on", None)) is not None:
            connections[using].needs_rollback = False
        raise
    finally:
        if is_outermost:
            _saving.discard(id(instance))


def _on_post_save(sender: type[Model], instance: Model, **details: Any) -> None:
    """For code that sends the signal by itself, as after a `bulk_create`. No old value is known."""
    if id(instance) not in _saving and not details.get("raw"):
        signals.emit(covering(post_save, sender), sender, instance=instance, **details)


def _around_write(write: TableWrite) -> bool:
    model = type(write.instance)
    bindings = [
        binding
        for binding in covering(post_save, model)
        if not binding.fields or _is_written(model, binding.fields.values(), write.update_fields)
    ]
    if not bindings:
        return write.run()
    owed = pending.of(connections[write.using])
    if internals.in_transaction(owed.db):
        return _write(owed, write, bindings)
    # Left alone, Django would commit the row by itself, and a crash would lose its event.
    key, committed = write.instance.pk, []
    try:
        with database.atomic(write.using):
            # A deferred constraint fails at the commit, and the host's `on_commit` after it.
            owed.after_commit(lambda: committed.append(True))
            existed = _write(owed, write, bindings)
            owed.flush()
    except Exception as error:
        if not committed:
            write.instance.pk = key
            vars(error)["webhooks_undone_on"] = write.using
        raise
    return existed


def _is_written(
    model: type[Model], columns: Iterable[str], update_fields: Collection[str] | None
) -> bool:
    fields: Iterable[Any] = map(model._meta.get_field, columns)
    return update_fields is None or any(
        field.generated or field.name in update_fields or field.attname in update_fields
        for field in fields
    )


def _write(owed: Pending, write: TableWrite, bindings: Sequence[Binding]) -> bool:
    state = vars(write.instance._state)
    before = {**state.pop("webhooks_before", {}), **_read_before(owed, write, bindings)}
    existed = write.run()
    if write.table is write.instance._meta.concrete_model:
        _note(owed, write, bindings, before, created=not existed)
    else:
        state["webhooks_before"] = before
    return existed


def _read_before(owed: Pending, write: TableWrite, bindings: Sequence[Binding]) -> Values:
    """Locks the row that is about to be updated, so that concurrent saves see a change once."""
    instance, table = write.instance, write.table
    watched = {column for binding in bindings for column in binding.fields.values()}
    if not watched or _is_insert(write) or (pk := rows.key_of(instance, table)) is None:
        return {}
    columns = [field.attname for field in table._meta.local_concrete_fields]
    # An open event may have to show the whole row as it stood.
    if not owed.open_events(table, pk):
        columns = [column for column in columns if column in watched]
    if not columns or not _is_written(table, columns, write.update_fields):
        return {}
    return rows.lock(owed.db, table, columns, pk)


def _is_insert(write: TableWrite) -> bool:
    return write.force_insert or (
        write.instance._state.adding
        and not write.force_update
        and all(key.has_default() or key.has_db_default() for key in write.table._meta.pk_fields)
    )


def _note(
    owed: Pending, write: TableWrite, bindings: Sequence[Binding], before: Values, created: bool
) -> None:
    model, pk = type(write.instance), rows.key_of(write.instance)
    if created:
        deletions.finish(owed, model, pk)
    elif deletions.is_under_way(owed, model, pk):
        return
    arguments = {
        "signal": post_save,
        "sender": model,
        "instance": write.instance,
        "created": created,
        "update_fields": write.update_fields,
        "raw": False,
        "using": write.using,
    }
    if pk is None:
        # MySQL does not return a key that it made from `db_default`, so the row cannot be read.
        for fired in _fired(bindings, arguments, None, None):
            owed.append(Drafted(fired.type, fired.draft(write.instance), clock.now()))
        return
    row = old = None
    if any(binding.when or binding.fields for binding in bindings):
        row = rows.read(owed.db, model, pk)
    read_at = owed.statements
    if row:
        arguments["instance"] = row.with_marks_of(write.instance)
    if row and not created:
        old = row.replace(before)
        for number, event in owed.open_events(model, pk):
            if not (row.holds(event.fired.kept) and old.holds(event.fired.kept)):
                owed.settle(number, event, _as_model(owed, old, event.model, pk))
    owed.add(model, pk, _fired(bindings, arguments, old, row), row, read_at)


def _fired(
    bindings: Sequence[Binding], arguments: Values, old: Row | None, row: Row | None
) -> list[Fired]:
    found = []
    for binding in bindings:
        kept = {column: row.values[column] for column in binding.fields.values()} if row else {}
        previous = {name: old and old.values[column] for name, column in binding.fields.items()}
        if old and kept and old.holds(kept):
            continue
        if binding.applies(arguments, previous):
            found.append(Fired(binding.type, arguments, previous, kept))
    return found


def _as_model(owed: Pending, row: Row, model: type[Model], pk: Any) -> Row | None:
    """The row as an event's own model, when it was saved as a parent or a proxy of that."""
    if issubclass(row.model, model):
        return row
    whole = rows.read(owed.db, model, pk)
    return whole and whole.replace({c: row.values[c] for c in whole.values if c in row.values})
