"""Bindings to `post_save`. They act around the write, before the host's receivers run."""

from collections.abc import Collection, Iterable, Sequence
from typing import Any

from django.db import connections
from django.db.models import Model
from django.db.models.signals import post_save

from django_webhooks.events.bindings import (
    changes,
    committing,
    context,
    deletions,
    internals,
    rows,
    save_calls,
    signals,
    turns,
)
from django_webhooks.events.bindings.binding import Binding, covering, family
from django_webhooks.events.bindings.context import Context
from django_webhooks.events.bindings.internals import TableWrite
from django_webhooks.events.bindings.ledger import Ledger, Owed, Source, watched_fields
from django_webhooks.events.bindings.rows import Values
from django_webhooks.models import clock, database


def watch(model: type[Model]) -> None:
    internals.wrap_writes(model, _around_write)
    for member in family(model):
        internals.wrap_saves(member, save_calls.under_way)
        post_save.connect(_on_post_save, sender=member)


def _on_post_save(sender: type[Model], instance: Model, **details: Any) -> None:
    """For code that sends the signal by itself, as after a `bulk_create`. No old value is known."""
    if not (save_calls.is_under_way(instance) or details.get("raw")):
        signals.emit(covering(post_save, sender), sender, instance=instance, **details)


def _around_write(write: TableWrite) -> bool:
    model = type(write.instance)
    bindings = [
        binding
        for binding in covering(post_save, model)
        if not binding.fields or _is_written(model, binding.fields, write.update_fields)
    ]
    if not bindings or (write.raw and internals.is_loading_fixtures()):
        return write.run()
    db = connections[write.using]
    ledger = committing.ledger_of(db)
    if internals.in_transaction(db):
        return _write(ledger, write, bindings, context.capture(db))
    # Left alone, Django would commit the row by itself, and a crash would lose its event.
    key = write.instance.pk
    commits = ledger.journal.commits
    try:
        with database.atomic(write.using):
            # The host has no chance to change the schema, unless the event must wait its turn.
            where = context.capture(db, with_schema=turns.needed(db))
            return _write(ledger, write, bindings, where)
    except Exception:
        if ledger.journal.commits == commits:
            write.instance.pk = key
        raise


def _is_written(
    model: type[Model], names: Iterable[str], update_fields: Collection[str] | None
) -> bool:
    columns = (column for name in names for column in rows.columns_of_field(model, name))
    fields: Iterable[Any] = map(model._meta.get_field, columns)
    return update_fields is None or any(
        field.generated or field.name in update_fields or field.attname in update_fields
        for field in fields
    )


def _write(ledger: Ledger, write: TableWrite, bindings: Sequence[Binding], where: Context) -> bool:
    state = vars(write.instance._state)
    before = {**state.pop("webhooks_before", {}), **_read_before(ledger, write, where)}
    with ledger.journal.own_statements():
        existed = write.run()
    pk = rows.key_of(write.instance, write.table)
    if not existed:
        # A row that had this key was another object.
        replaced = Source(write.table, pk, where)
        deletions.finish(ledger, replaced)
        changes.close_gone(ledger, replaced)
    if write.table is write.instance._meta.concrete_model:
        source = Source(type(write.instance), pk, where)
        _note(ledger, source, write, bindings, before if existed else None)
    else:
        state["webhooks_before"] = before
    return existed


def _read_before(ledger: Ledger, write: TableWrite, where: Context) -> Values:
    """Locks the row that is about to be updated, so that concurrent saves see a change once."""
    model = type(write.instance)
    pk = rows.key_of(write.instance, write.table)
    if pk is None or _is_insert(write):
        return {}
    columns = [field.attname for field in write.table._meta.local_concrete_fields]
    watched = {c for name in watched_fields(model) for c in rows.columns_of_field(model, name)}
    if not _needs_whole_row(ledger, Source(model, pk, where)):
        columns = [column for column in columns if column in watched]
    if not columns or not _is_written(model, columns, write.update_fields):
        return {}
    return rows.lock(ledger.db, write.table, columns, pk)


def _needs_whole_row(ledger: Ledger, source: Source) -> bool:
    """An event that keeps values may have to show the row as it stood, and a watch compares it."""
    keeps = any(event.kept for event in ledger.open_events(source).values())
    return keeps or any(watch.last_seen(source) for watch in ledger.watches.values())


def _is_insert(write: TableWrite) -> bool:
    return write.force_insert or (
        write.instance._state.adding
        and not (write.force_update or write.raw)
        and all(key.has_default() or key.has_db_default() for key in write.table._meta.pk_fields)
    )


def _note(
    ledger: Ledger,
    source: Source,
    write: TableWrite,
    bindings: Sequence[Binding],
    before: Values | None,
) -> None:
    """`before` has the old values of the columns that matter. It is None for a new row."""
    arguments = changes.arguments_of(
        source, created=before is None, update_fields=write.update_fields, raw=write.raw
    )
    old = new = None
    if source.pk is not None and (before or any(each.when or each.fields for each in bindings)):
        new = rows.read(ledger.db, source.model, source.pk)
        if new is None:  # A raw save of a child may come before that of its parent.
            return
    if source.pk is None:
        _note_unreadable(ledger, source, bindings, {**arguments, "instance": write.instance})
        return
    if new and before is not None:
        old = new.replace(before)
        changes.catch_up(ledger, source, old)
        changes.close_contradicted(ledger, source, old, new)
        changes.remember(ledger, source, new)
    ledger.drop_snapshots(source)
    changes.judge(ledger, source, bindings, arguments, old, new, rows.marks_of(write.instance))


def _note_unreadable(
    ledger: Ledger, source: Source, bindings: Sequence[Binding], arguments: Values
) -> None:
    """MySQL does not return a key that it made from `db_default`, so the row cannot be read."""
    for binding in bindings:
        previous = changes.previous_of(source.model, binding, None)
        if binding.applies(arguments, previous):
            event = Owed(binding.type, source, clock.now(), arguments, previous=previous)
            ledger.append(ledger.closed(event, event.drafts_of(arguments["instance"], arguments)))
