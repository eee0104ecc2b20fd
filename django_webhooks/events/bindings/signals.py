"""Bindings to any other signal, such as Wagtail's `page_published`."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from typing import Any

from django.db import connections, router
from django.db.models import Model
from django.dispatch import Signal

from django_webhooks.events import failures, search
from django_webhooks.events.bindings import deletions, internals, pending, rows
from django_webhooks.events.bindings.binding import Binding, bindings
from django_webhooks.events.bindings.pending import Fired, Pending
from django_webhooks.events.emitting import Drafted
from django_webhooks.models import clock, database


def watch(signal: Signal) -> None:
    # For every sender, because Django compares senders by identity and so misses subclasses.
    signal.connect(_receive)


def is_model(sender: object) -> bool:
    return isinstance(sender, type) and issubclass(sender, Model)


def _receive(signal: Signal, sender: Any, **details: Any) -> None:
    matched = [b for b in bindings if b.signal is signal and _is_from(b.sender, sender, details)]
    emit(matched, sender, signal=signal, **details)


def emit(matched: Sequence[Binding], sender: Any, /, signal: Signal, **details: Any) -> None:
    """Makes at most one event of each type."""
    arguments = {"signal": signal, "sender": sender, **details}
    for type_ in dict.fromkeys(binding.type for binding in matched):
        _emit([binding for binding in matched if binding.type is type_], arguments, details)


def _is_from(wanted: Any, sender: Any, details: Mapping[str, Any]) -> bool:
    if not isinstance(wanted, type):
        return wanted is None or bool(wanted == sender)
    sending = sender if isinstance(sender, type) else type(sender)
    if is_model(wanted) and not is_model(sending):
        # Oscar's `order_placed` comes from a helper object, and names the order as an argument.
        return any(isinstance(value, wanted) for value in details.values())
    return issubclass(sending, wanted)


def _data_of(wanted: Any, sender: Any, details: Mapping[str, Any]) -> Any:
    """The signal's `instance`, or else its first model instance, or else its arguments."""
    values = [details.get("instance"), *details.values(), sender]
    if is_model(wanted) and (found := [value for value in values if isinstance(value, wanted)]):
        return found[0]
    if "instance" in details:
        return details["instance"]
    return next((value for value in details.values() if isinstance(value, Model)), details)


def _emit(
    candidates: Sequence[Binding], arguments: Mapping[str, Any], details: Mapping[str, Any]
) -> None:
    type_, data = candidates[0].type, _data_of(candidates[0].sender, arguments["sender"], details)
    pk = rows.key_of(data) if isinstance(data, Model) and not data._state.adding else None
    # Where it was written: a replica that it was read from may lag.
    using = database.alias() if pk is None else router.db_for_write(data._meta.model, instance=data)
    db, fired = connections[using], Fired(type_, arguments, details=details)
    in_transaction = internals.in_transaction(db)
    key = "" if pk is None else search.object_key(data)
    with nullcontext() if in_transaction else failures.contained(type_, key):
        if not any(
            binding.applies(arguments, dict.fromkeys(binding.fields)) for binding in candidates
        ):
            return
        row = None if pk is None else rows.read(db, data._meta.model, pk)
        if in_transaction and pk is not None:
            _note(pending.of(db), fired, data, pk, row)
        else:
            drafts = fired.draft(row.instance if row else data)
            pending.store_now(Drafted(type_, drafts, clock.now()))


def _note(owed: Pending, fired: Fired, data: Model, pk: Any, row: rows.Row | None) -> None:
    if row and not deletions.is_under_way(owed, row.model, pk):
        deletions.watch_relations(row.model)
        owed.add(row.model, pk, [fired], row, owed.statements)
    else:
        owed.append(Drafted(fired.type, fired.draft(row.instance if row else data), clock.now()))
