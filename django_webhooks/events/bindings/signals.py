"""Bindings to any other signal, such as Wagtail's `page_published`, or to one sent by hand."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from django.db import connections, router
from django.db.models import Model
from django.dispatch import Signal

from django_webhooks.events import failures, search
from django_webhooks.events.bindings import changes, committing, context, internals, rows
from django_webhooks.events.bindings.binding import Binding, bindings, is_model
from django_webhooks.events.bindings.ledger import Ledger, Owed, Source
from django_webhooks.models import clock, database
from django_webhooks.registry import Declaration


def watch(signal: Signal) -> None:
    # For every sender, because Django compares senders by identity and so misses subclasses.
    signal.connect(_receive)


def emit(matched: Sequence[Binding], sender: Any, /, signal: Signal, **details: Any) -> None:
    """Makes at most one event of each type."""
    arguments = {"signal": signal, "sender": sender, **details}
    for type_ in dict.fromkeys(binding.type for binding in matched):
        candidates = [binding for binding in matched if binding.type is type_]
        _emit(candidates, arguments, _data_of(candidates[0].sender, sender, details))


@contextmanager
def noting(db: Any, type_: Declaration, object_key: str) -> Iterator[Ledger]:
    """The ledger, in a transaction. Outside the host's, an error is reported and not raised."""
    if internals.in_transaction(db):
        yield committing.ledger_of(db)
        return
    with failures.contained(type_, object_key), database.atomic(db.alias):
        yield committing.ledger_of(db)


def _receive(signal: Signal, sender: Any, **details: Any) -> None:
    matched = [b for b in bindings if b.signal is signal and _is_from(b.sender, sender, details)]
    emit(matched, sender, signal=signal, **details)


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


def _emit(candidates: Sequence[Binding], arguments: Mapping[str, Any], data: Any) -> None:
    type_ = candidates[0].type
    pk = rows.key_of(data) if isinstance(data, Model) and not data._state.adding else None
    model: Any = data._meta.model if pk is not None else None
    # Where it was written: a replica that it was read from may lag.
    using = database.alias() if pk is None else router.db_for_write(model, instance=data)
    db = connections[using]
    with noting(db, type_, "" if pk is None else search.object_key(data)) as ledger:
        if not any(b.applies(arguments, changes.previous_of(model, b, None)) for b in candidates):
            return
        source = Source(model, pk, context.capture(db, with_schema=pk is not None))
        row = None if pk is None else rows.read(db, model, pk)
        event = Owed(type_, source, clock.now(), arguments, signalled=row)
        if row:
            ledger.add(source, [event])
        else:
            committing.store_in_turn(event.drafts_of(data, arguments))
