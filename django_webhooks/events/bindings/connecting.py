"""Connects a binding to its signal, or says why it could not work."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model
from django.db.models.signals import (
    m2m_changed,
    post_delete,
    post_init,
    post_save,
    pre_delete,
    pre_init,
    pre_save,
)
from django.dispatch import Signal

from django_webhooks.events.bindings import (
    binding,
    deletions,
    relations,
    retirements,
    saves,
    signals,
)
from django_webhooks.events.bindings.binding import Binding, is_model
from django_webhooks.registry import Declaration

MODEL_SIGNALS = (post_save, pre_delete, post_delete, m2m_changed)


def connect(
    type_: Declaration,
    signal: Signal,
    sender: Any,
    when: Callable[..., object] | None,
    fields: Sequence[str] | None,
) -> None:
    several = isinstance(sender, list | tuple | set | frozenset)
    try:
        _check_options(signal, when, fields)
        senders = [_resolve(signal, each) for each in (sender if several else [sender])]
        if not senders:
            raise ImproperlyConfigured("the list of senders is empty.")
        if signal is m2m_changed:
            new = [Binding(type_, signal, _owner(type_, t), when, through=t) for t in senders]
        else:
            new = [Binding(type_, signal, each, when, _checked(each, fields)) for each in senders]
    except ImproperlyConfigured as error:
        raise ImproperlyConfigured(f"{type_.name}: {error}") from None
    for each in new:
        binding.add(each)
        _watch(each)
        type_.senders.extend(set(_models(each.sender)) - set(type_.senders))
    if apps.ready:
        retirements.watch()


def bound_models() -> list[type[Model]]:
    models = (model for each in binding.bindings for model in _models(each.sender))
    return list(dict.fromkeys(models))


def bound_to(signal: Signal) -> list[tuple[Declaration, type[Model]]]:
    matched = [each for each in binding.bindings if each.signal is signal]
    return [(each.type, model) for each in matched for model in _models(each.sender)]


def problems() -> Iterator[str]:
    """Why bindings that were accepted can never make an event."""
    for each in binding.bindings:
        if is_model(each.sender) and not _models(each.sender):
            yield (
                f"Event type {each.type.name!r} is bound to {each.sender._meta.label}, which is "
                "abstract or swapped out, and no installed model inherits from it."
            )


def _models(sender: Any) -> list[type[Model]]:
    """The installed models that a sender stands for, without their proxies and children."""
    if not is_model(sender) or sender._meta.swapped:
        return []
    if sender._meta.abstract:
        return [found for child in sender.__subclasses__() for found in _models(child)]
    return [sender]


def _watch(new: Binding) -> None:
    if new.signal is m2m_changed:
        relations.watch(new.through)
    if new.signal not in MODEL_SIGNALS:
        signals.watch(new.signal)
    for model in _models(new.sender):
        if new.signal in (pre_delete, post_delete):
            deletions.watch(model)
        else:
            deletions.watch_if_it_has_children(model)
        if new.signal is post_save:
            saves.watch(model)


def _owner(type_: Declaration, through: type[Model]) -> type[Model]:
    """The model whose relation is meant. Where several share the table, the serializer tells."""
    owners = [field.model for field in relations.fields_with(through)]
    if len(set(owners)) == 1:
        return owners[0]  # type: ignore[no-any-return]
    shown = getattr(getattr(type_.serializer, "Meta", None), "model", None)
    for owner in owners:
        if shown and issubclass(shown, owner):
            return owner  # type: ignore[no-any-return]
    labels = " and ".join(owner._meta.label for owner in owners)
    raise ImproperlyConfigured(
        f"{labels} share the table {through._meta.label}. "
        "Say which is meant as `Meta.model` of the serializer."
    )


def _check_options(signal: object, when: object, fields: object) -> None:
    if not isinstance(signal, Signal):
        raise ImproperlyConfigured(f"emit_on takes a signal, not {type(signal).__name__}.")
    if signal in (pre_save, pre_init, post_init):
        raise ImproperlyConfigured("bind post_save, as nothing is saved yet at this signal.")
    if when is not None and not callable(when):
        raise ImproperlyConfigured("when takes a function of the signal's arguments.")
    if fields is not None and (signal is not post_save or isinstance(fields, str) or not fields):
        raise ImproperlyConfigured("fields takes a list of names, and only for post_save.")


def _resolve(signal: Signal, sender: Any) -> Any:
    if isinstance(sender, str) and (signal in MODEL_SIGNALS or _is_model_label(sender)):
        try:
            sender = apps.get_model(sender)
        except (LookupError, ValueError):
            raise ImproperlyConfigured(f"the sender {sender!r} is no installed model.") from None
    if signal in MODEL_SIGNALS and not is_model(sender):
        raise ImproperlyConfigured("the sender of this signal must be a model.")
    if signal is m2m_changed and not relations.fields_with(sender):
        raise ImproperlyConfigured("the sender of m2m_changed is a field's `through` model.")
    if signal in MODEL_SIGNALS and signal is not m2m_changed and sender._meta.auto_created:
        raise ImproperlyConfigured("Django sends only m2m_changed for a relation's own table.")
    return sender


def _is_model_label(text: str) -> bool:
    app, _, name = text.partition(".")
    return name.isidentifier() and name[0].isupper() and app in apps.app_configs


def _checked(model: type[Model], names: Sequence[str] | None) -> tuple[str, ...]:
    for name in names or ():
        if model._meta.get_field(name) not in model._meta.concrete_fields:
            raise ImproperlyConfigured(
                f"{model._meta.label}.{name} is not a column, so a save cannot change it."
            )
    return tuple(names or ())
