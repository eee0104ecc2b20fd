"""Connects a binding to its signal, or says why it could not work."""

from collections.abc import Iterator
from typing import Any

from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.db.models import Model
from django.db.models.signals import m2m_changed, post_delete, post_save, pre_delete, pre_save
from django.dispatch import Signal

from django_webhooks.events import relations, saves
from django_webhooks.events.bindings import Binding


def connect(binding: Binding, signal: Signal, sender: Any) -> None:
    name = binding.type.name
    if signal is pre_save:
        raise ImproperlyConfigured(f"{name}: bind post_save, as a save can still fail.")
    if binding.fields is not None and (signal is not post_save or isinstance(binding.fields, str)):
        raise ImproperlyConfigured(f"{name}: fields takes a list of names, and only for post_save.")
    if signal not in (post_save, pre_delete, post_delete, m2m_changed):
        signal.connect(binding.on_signal, sender=sender, weak=False)
        return
    model = apps.get_model(sender) if isinstance(sender, str) else sender
    if not (isinstance(model, type) and issubclass(model, Model)):
        raise ImproperlyConfigured(f"{name}: the sender of this signal must be a model.")
    if signal is m2m_changed:
        relations.bind(model, binding)
        return
    family = {member for member in _family(model) if not member._meta.abstract}
    for member in family:
        if signal is post_save:
            saves.bind(member, binding)
            relations.watch(member)
        # Deleting a child deletes its parent's row too, which sends a signal of its own.
        elif not any(parent in family for parent in _parents(member)):
            # The same transaction as post_delete, while the object's relations can still be read.
            pre_delete.connect(binding.on_delete, sender=member, weak=False)


def _family(model: type[Model]) -> Iterator[type[Model]]:
    """The model with its proxies and children, which send signals under their own names."""
    yield model
    for child in model.__subclasses__():
        yield from _family(child)


def _parents(model: type[Model]) -> list[type[Model]]:
    return (model._meta.concrete_model or model)._meta.get_parent_list()
