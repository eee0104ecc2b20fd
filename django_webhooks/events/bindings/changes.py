"""Judges a change of a row: which `post_save` bindings fire, and which open events it closes."""

from collections.abc import Iterable, Mapping
from typing import Any

from django.db.models import Model
from django.db.models.signals import post_save

from django_webhooks.events.bindings import rows
from django_webhooks.events.bindings.binding import Binding, covering
from django_webhooks.events.bindings.ledger import Ledger, Owed, Snapshot, Source
from django_webhooks.events.bindings.rows import Row, Values
from django_webhooks.models import clock

# The marks that are kept until the commit. Others may be large, such as a copy of the whole row.
_SMALL = (str, int, float, type(None), Model)


def arguments_of(source: Source, **own: Any) -> Values:
    """What `post_save` would say, but for its `instance`."""
    defaults = {"created": False, "update_fields": None, "raw": False}
    return {
        "signal": post_save,
        "sender": source.model,
        "using": source.context.using,
        **defaults,
        **own,
    }


def judge(
    ledger: Ledger,
    source: Source,
    bindings: Iterable[Binding],
    arguments: Mapping[str, Any],
    old: Row | None,
    new: Row | None,
    marks: Mapping[str, Any] = {},
) -> None:
    """`old` is None for a row that was created. `new` is None if no binding needs it."""
    asked = {**arguments, "instance": new and new.marked(marks)}
    small_marks = {name: value for name, value in marks.items() if isinstance(value, _SMALL)}
    fired = []
    for binding in bindings:
        if binding.fields and old and new and not new.differs(old, binding.fields):
            continue
        previous = previous_of(source.model, binding, old)
        if binding.applies(asked, previous):
            event = Owed(binding.type, source, clock.now(), arguments, small_marks)
            if binding.fields and new:
                kept = new.values_of(binding.fields)
                event = event._replace(fields=binding.fields, previous=previous, kept=kept)
            fired.append(event)
    ledger.add(source, fired)


def previous_of(model: type[Model], binding: Binding, old: Row | None) -> Values:
    """By the names in `fields`. A field's further columns are there under their own names."""
    previous = {}
    for name in binding.fields:
        own, *further = rows.columns_of_field(model, name)
        previous[name] = old and old.values[own]
        previous.update({column: old and old.values[column] for column in further})
    return previous


def close_contradicted(ledger: Ledger, source: Source, old: Row, new: Row) -> None:
    """An event keeps the values that it fired on, and so stays as its object stood before."""
    for number, event in ledger.open_events(source).items():
        if _contradicts(ledger, new, event):
            ledger.close(number, ledger.snapshot(event, old))


def catch_up(ledger: Ledger, source: Source, row: Row) -> None:
    """Judges what has changed with no signal, if an open event or a watch can tell."""
    old = _before_unseen_change(ledger, source, row)
    for number, event in ledger.open_events(source).items():
        if not _contradicts(ledger, row, event):
            continue
        if event.snapshot is None and ledger.held.get(number):
            # It has been committed since, and whoever changed the row next judges that change.
            ledger.close(number, last_known(ledger, number))
            continue
        snapshot = event.snapshot or ledger.snapshot(event, old or row.replace(event.kept))
        ledger.close(number, snapshot)
        old = old or row.replace(snapshot.watched)
    if old:
        changed = source._replace(model=old.model)
        new = rows.read_as(ledger.db, old.model, row)
        judge(ledger, changed, covering(post_save, old.model), arguments_of(changed), old, new)
        remember(ledger, source, row)


def remember(ledger: Ledger, source: Source, row: Row | None) -> None:
    for watch in ledger.watches.values():
        watch.remember(source, row)


def is_followed(ledger: Ledger, source: Source) -> bool:
    """Whether an open event or a watch needs to know the whole row as it stood."""
    watches = ledger.watches.values()
    return bool(ledger.open_events(source)) or any(watch.last_seen(source) for watch in watches)


def close_gone(ledger: Ledger, source: Source) -> None:
    """For a row that has gone from its table. Its multi-table parent may still be there."""
    for number, event in ledger.open_events(source).items():
        if issubclass(event.source.model, rows.table_of(source.model)):
            ledger.close(number, last_known(ledger, number))


def last_known(ledger: Ledger, number: int) -> Snapshot:
    """The event's snapshot, or else what was held. With neither, the event is dropped."""
    snapshot = getattr(ledger.events[number], "snapshot", None)
    return snapshot or Snapshot(number, ledger.held.get(number, []))


def _before_unseen_change(ledger: Ledger, source: Source, row: Row) -> Row | None:
    """The row as a watch last saw it, if it has changed since."""
    for watch in ledger.watches.values():
        if seen := watch.last_seen(source):
            now = rows.read_as(ledger.db, seen.model, row)
            return seen if now and seen.differs(now) else None
    return None


def _contradicts(ledger: Ledger, row: Row, event: Owed) -> bool:
    whole = rows.read_as(ledger.db, event.source.model, row) if event.kept else None
    return whole is not None and event.is_contradicted_by(whole)
