"""Deletions. Their payloads are made before the row goes, while its relations can be read."""

from collections.abc import Iterator
from functools import cache
from typing import Any

from django.db import connections
from django.db.models import Model
from django.db.models.signals import post_delete, pre_delete

from django_webhooks import tenants
from django_webhooks.events.bindings import internals, pending, rows
from django_webhooks.events.bindings.binding import Binding, covering
from django_webhooks.events.bindings.pending import Fired, Pending
from django_webhooks.events.emitting import Drafted
from django_webhooks.models import clock


@cache
def watch(model: type[Model]) -> None:
    """Listens under every name that the model's rows have: its parents, proxies and children."""
    for member in family(tenants.root_model(model)):
        if not member._meta.abstract:
            pre_delete.connect(_before, sender=member)
            post_delete.connect(_after, sender=member)


@cache
def watch_relations(model: type[Model]) -> None:
    """Lets a deletion settle the events that its object is owed, before the children go.

    A model that has no children is left alone, and so keeps Django's fast bulk deletion.
    """
    if not internals.deletes_without_reading(model):
        watch(model)


def family(model: type[Model]) -> Iterator[type[Model]]:
    yield model
    for child in model.__subclasses__():
        yield from family(child)


def is_under_way(owed: Pending, model: type[Model], pk: Any) -> bool:
    return any(issubclass(model, table) for table in owed.tracked(model, pk).deleting)


def finish(owed: Pending, model: type[Model], pk: Any) -> None:
    """The row is gone. Its events go last, and a new row with its key is another object."""
    deleting = dict(owed.tracked(model, pk).deleting)
    if _table(model) in deleting:
        for type_, drafts in deleting.pop(_table(model)).items():
            owed.append(Drafted(type_, drafts, clock.now()))
        owed.track(model, pk, deleting=deleting)


def _before(sender: type[Model], instance: Model, using: str, **arguments: Any) -> None:
    owed, pk, table = pending.of(connections[using]), rows.key_of(instance), _table(sender)
    if table in owed.tracked(sender, pk).deleting:
        return
    for number, event in owed.open_events(sender, pk):
        owed.settle(number, event, rows.read(owed.db, event.model, pk))
    events = {}
    # The lock waits for other writers, and shows whether one of them deleted the row first.
    if (bindings := _bindings(sender)) and (row := _locked(owed, sender, pk)):
        for binding in bindings:
            own = {**arguments, "signal": binding.signal, "sender": sender, "using": using}
            own["instance"] = row.with_marks_of(instance)
            if binding.applies(own):
                events[binding.type] = Fired(binding.type, own).draft(row.instance)
    owed.track(sender, pk, deleting={**owed.tracked(sender, pk).deleting, table: events})


def _after(sender: type[Model], instance: Model, using: str, **arguments: Any) -> None:
    finish(pending.of(connections[using]), sender, rows.key_of(instance))


def _locked(owed: Pending, model: type[Model], pk: Any) -> rows.Row | None:
    table = _table(model)
    found = rows.lock(owed.db, table, [table._meta.pk_fields[0].attname], pk)
    return rows.read(owed.db, model, pk) if found else None


def _bindings(model: type[Model]) -> list[Binding]:
    """Deleting a child deletes its parent's row too, which sends a signal of its own."""
    parents = _table(model)._meta.get_parent_list()
    return [
        binding
        for binding in (*covering(pre_delete, model), *covering(post_delete, model))
        if not any(issubclass(parent, binding.sender) for parent in parents)
    ]


def _table(model: type[Model]) -> type[Model]:
    return model._meta.concrete_model or model
