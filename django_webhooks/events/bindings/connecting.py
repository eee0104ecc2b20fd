"""Connects a binding to its signal, or says why it could not work."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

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

from django_webhooks.events.bindings import binding, deletions, relations, saves, signals
from django_webhooks.events.bindings.binding import Binding

if TYPE_CHECKING:
    from django_webhooks.events.types import EventType

MODEL_SIGNALS = (post_save, pre_delete, post_delete, m2m_changed)


def connect(
    type_: "EventType",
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
        new = [Binding(type_, signal, each, when, _columns(each, fields)) for each in senders]
    except ImproperlyConfigured as error:
        raise ImproperlyConfigured(f"{type_.name}: {error}") from None
    for each in new:
        binding.add(each)
        _watch(signal, each.sender)
        type_.senders.extend(set(_models(each)) - set(type_.senders))


def bound_models() -> list[type[Model]]:
    return list(dict.fromkeys(model for each in binding.bindings for model in _models(each)))


def problems() -> Iterator[str]:
    """Why bindings that were accepted can never make an event."""
    for each in binding.bindings:
        if signals.is_model(each.sender) and not _models(each):
            yield (
                f"Event type {each.type.name!r} is bound to {each.sender._meta.label}, which is "
                "abstract or swapped out, and no installed model inherits from it."
            )


def _models(bound: Binding) -> list[type[Model]]:
    """The installed models whose objects it emits, without their proxies and children."""
    if bound.signal is m2m_changed:
        return [relations.field_of(bound.sender).model]
    return _concrete(bound.sender) if signals.is_model(bound.sender) else []


def _concrete(model: type[Model]) -> list[type[Model]]:
    if not model._meta.abstract:
        return [] if model._meta.swapped else [model]
    return [found for child in model.__subclasses__() for found in _concrete(child)]


def _watch(signal: Signal, sender: Any) -> None:
    if signal is m2m_changed:
        relations.watch(sender)
        return
    if signal not in MODEL_SIGNALS:
        signals.watch(signal)
    for model in _concrete(sender) if signals.is_model(sender) else ():
        if signal in (pre_delete, post_delete):
            deletions.watch(model)
        else:
            deletions.watch_relations(model)
        if signal is post_save:
            saves.watch(model)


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
    if signal in MODEL_SIGNALS and not signals.is_model(sender):
        raise ImproperlyConfigured("the sender of this signal must be a model.")
    if signal is m2m_changed and relations.field_of(sender) is None:
        raise ImproperlyConfigured("the sender of m2m_changed is a field's `through` model.")
    if signal in MODEL_SIGNALS and signal is not m2m_changed and sender._meta.auto_created:
        raise ImproperlyConfigured("Django sends only m2m_changed for a relation's own table.")
    return sender


def _is_model_label(text: str) -> bool:
    app, _, name = text.partition(".")
    return name.isidentifier() and name[0].isupper() and app in apps.app_configs


def _columns(model: type[Model], names: Sequence[str] | None) -> dict[str, str]:
    fields: dict[str, Any] = {name: model._meta.get_field(name) for name in names or ()}
    for name, field in fields.items():
        if field not in model._meta.concrete_fields:
            raise ImproperlyConfigured(
                f"{model._meta.label}.{name} is not a column, so a save cannot change it."
            )
    return {name: field.attname for name, field in fields.items()}
