"""Many-to-many changes: they rewrite uncommitted events, and can be bound themselves."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model
from django.db.models.signals import m2m_changed, post_save

from django_webhooks.events import changes, uncommitted
from django_webhooks.events.bindings import Binding, emit_or_rewrite

# By the relation's `through` model.
bound: dict[type[Model], list[Binding]] = defaultdict(list)


def watch(model: type[Model]) -> None:
    for relation in model._meta.get_fields() if apps.models_ready else model._meta.many_to_many:
        if relation.many_to_many:
            side: Any = relation if relation.auto_created else relation.remote_field
            m2m_changed.connect(_on_change, sender=side.through)


def bind(through: type[Model], binding: Binding) -> None:
    bound[through].append(binding)
    m2m_changed.connect(_on_change, sender=through)
    post_save.connect(_note_fixture, sender=_field_of(through).model)


def _field_of(through: type[Model]) -> Any:
    for model in apps.get_models():
        for field in model._meta.local_many_to_many:
            if field.remote_field.through is through:
                return field
    raise ImproperlyConfigured("The sender of m2m_changed is a field's `through` model.")


def _note_fixture(instance: Model, raw: bool, **_: Any) -> None:
    # A fixture sets an object's relations right after its raw save, with no flag of their own.
    vars(instance._state)["webhooks_raw"] = raw


def _on_change(sender: type[Model], instance: Model, **arguments: Any) -> None:
    action, others, pks = arguments["action"], arguments["model"], arguments["pk_set"]
    state, bindings = vars(instance._state), bound.get(sender, [])
    reverse = arguments["reverse"]
    if action == "pre_clear" and (bindings or uncommitted.has_any()):
        # Django names no keys when it clears.
        state["webhooks_cleared"] = _linked(sender, instance, reverse)
    if action == "post_clear":
        pks = state.pop("webhooks_cleared", ())
    if action.startswith("pre_") or not pks or state.get("webhooks_raw"):
        return

    def update(item: Model, own: list[Binding]) -> None:
        emit_or_rewrite(
            item, [b for b in own if b.applies(sender=sender, instance=item, **arguments)]
        )

    # The event is about the side that declares the field, whichever side made the change.
    near, far = ([], bindings) if reverse else (bindings, [])
    if near or uncommitted.has_events(type(instance), instance.pk):
        update(changes.reread(instance), near)
    wanted = [pk for pk in pks if far or uncommitted.has_events(others, pk)]
    for other in others._base_manager.using(arguments["using"]).filter(pk__in=wanted):
        update(other, far)


def _linked(through: type[Model], instance: Model, reverse: bool) -> Collection[Any]:
    field = _field_of(through)
    near, far = field.m2m_field_name(), field.m2m_reverse_field_name()
    if reverse:
        near, far = far, near
    links = through._base_manager.using(instance._state.db).filter(**{near: instance.pk})
    return set(links.values_list(far, flat=True))
