"""Bindings to `m2m_changed`. The event is about the side that declares the field."""

from collections.abc import Collection
from typing import Any

from django.apps import apps
from django.db import connections, router
from django.db.models import Model, QuerySet
from django.db.models.signals import m2m_changed

from django_webhooks.events import search
from django_webhooks.events.bindings import context, internals, rows, signals
from django_webhooks.events.bindings.binding import Binding, bindings
from django_webhooks.events.bindings.ledger import BATCH, Owed, Source
from django_webhooks.models import clock


def watch(through: type[Model]) -> None:
    m2m_changed.connect(_on_change, sender=through)


def fields_with(through: type[Model]) -> list[Any]:
    """Several models may share one table, as those with django-taggit's tags do."""
    fields = (field for model in apps.get_models() for field in model._meta.local_many_to_many)
    return [field for field in fields if field.remote_field.through is through]


def _on_change(
    sender: type[Model], instance: Model, action: str, reverse: bool, **details: Any
) -> None:
    model = details["model"] if reverse else type(instance)
    matched = [b for b in bindings if b.through is sender and issubclass(model, b.sender)]
    if not matched or internals.is_loading_fixtures():
        return
    using = details.get("using") or router.db_for_write(sender, instance=instance)
    field = next(f for f in model._meta.many_to_many if f.remote_field.through is sender)
    state = vars(instance._state)
    others = details["pk_set"]
    # Django names no keys when it clears.
    if action == "pre_clear":
        state["webhooks_cleared"] = _linked(field, instance, reverse, using)
    if action == "post_clear":
        others = state.pop("webhooks_cleared", ())
    if action.startswith("pre_") or not others:
        return
    owners = set() if reverse else {rows.key_of(instance)}
    if reverse or getattr(field.remote_field, "symmetrical", False):
        owners |= _keys_of(field, others, using)
    arguments = {**details, "sender": sender, "action": action, "reverse": reverse}
    if owners:
        _note(matched, model, sorted(owners), arguments, using)


def _note(
    matched: list[Binding], model: type[Model], pks: list[Any], arguments: rows.Values, using: str
) -> None:
    db = connections[using]
    with signals.noting(db, matched[0].type, search.key_of_row(model, pks[0])) as ledger:
        where = context.capture(db)
        for start in range(0, len(pks), BATCH):
            batch = pks[start : start + BATCH]
            found = rows.read_many(db, model, batch) if any(b.when for b in matched) else None
            for pk in batch if found is None else found:
                source = Source(model, pk, where)
                asked = {**arguments, "instance": found and found[pk].instance}
                fired = [binding.type for binding in matched if binding.applies(asked)]
                ledger.add(source, [Owed(type_, source, clock.now(), arguments) for type_ in fired])


def _linked(field: Any, instance: Model, reverse: bool, using: str) -> Collection[Any]:
    """The far side, as `pk_set` would name it."""
    owners: QuerySet[Model] = QuerySet(field.model, using=using)
    if reverse:
        target = internals.target_of_relation(field)
        return set(owners.filter(**{field.name: instance}).values_list(target, flat=True))
    return set(owners.filter(pk=instance.pk).values_list(f"{field.name}__pk", flat=True)) - {None}


def _keys_of(field: Any, pk_set: Collection[Any], using: str) -> set[Any]:
    """In spite of its name, `pk_set` has the values of the table's `to_field`."""
    key = field.model._meta.pk
    target = internals.target_of_relation(field)
    if target == key.name:
        return set(map(key.to_python, pk_set))
    owners: QuerySet[Model] = QuerySet(field.model, using=using)
    return set(owners.filter(**{f"{target}__in": pk_set}).values_list("pk", flat=True))
