"""Bindings to `m2m_changed`. The event is about the side that declares the field."""

from collections.abc import Collection
from functools import cache
from typing import Any

from django.apps import apps
from django.db import connections
from django.db.models import Model
from django.db.models.signals import m2m_changed, post_save

from django_webhooks.events.bindings import deletions, pending, rows
from django_webhooks.events.bindings.binding import covering
from django_webhooks.events.bindings.pending import Fired


def watch(through: type[Model]) -> None:
    owner = field_of(through).model
    m2m_changed.connect(_on_change, sender=through)
    post_save.connect(_note_fixture, sender=owner)
    deletions.watch_relations(owner)


@cache
def field_of(through: type[Model]) -> Any:
    fields = (field for model in apps.get_models() for field in model._meta.local_many_to_many)
    return next((field for field in fields if field.remote_field.through is through), None)


def _note_fixture(instance: Model, raw: bool, **_: Any) -> None:
    # A fixture sets an object's relations right after its raw save, with no flag of their own.
    vars(instance._state)["webhooks_raw"] = raw


def _on_change(sender: type[Model], instance: Model, **arguments: Any) -> None:
    action, reverse, pks = arguments["action"], arguments["reverse"], arguments["pk_set"]
    state, bindings = vars(instance._state), covering(m2m_changed, sender)
    if not bindings or state.get("webhooks_raw"):
        return
    # Django names no keys when it clears.
    if action == "pre_clear":
        state["webhooks_cleared"] = _linked(sender, instance, reverse, arguments["using"])
    if action == "post_clear":
        pks = state.pop("webhooks_cleared", ())
    if action.startswith("pre_") or not pks:
        return
    owed = pending.of(connections[arguments["using"]])
    model = arguments["model"] if reverse else type(instance)
    owners = sorted(map(model._meta.pk.to_python, pks)) if reverse else [rows.key_of(instance)]
    for start in range(0, len(owners), pending.BATCH):
        found = rows.read_many(owed.db, model, owners[start : start + pending.BATCH])
        read_at = owed.statements
        for pk, row in found.items():
            if not deletions.is_under_way(owed, model, pk):
                own = {**arguments, "sender": sender, "instance": row.instance}
                fired = [Fired(binding.type, own) for binding in bindings if binding.applies(own)]
                owed.add(model, pk, fired, row, read_at)


def _linked(through: type[Model], instance: Model, reverse: bool, using: str) -> Collection[Any]:
    field = field_of(through)
    near, far = field.m2m_field_name(), field.m2m_reverse_field_name()
    if reverse:
        near, far = far, near
    links = through._base_manager.using(using).filter(**{near: instance.pk})
    return set(links.values_list(far, flat=True))
