"""Bindings to `post_save`."""

from collections import defaultdict
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.db import router
from django.db.models import Model
from django.db.models.signals import post_save

from django_webhooks.events import changes, uncommitted
from django_webhooks.events.bindings import Binding, emit_or_rewrite
from django_webhooks.models import database

# One receiver serves all of a model's bindings, so that a save reads its previous values once.
bound: dict[type[Model], list[Binding]] = defaultdict(list)


def bind(model: type[Model], binding: Binding) -> None:
    changes.check_fields(model, binding.fields or ())
    bound[model].append(binding)
    post_save.connect(_after_save, sender=model)
    if not hasattr(vars(model).get("save_base"), "webhooks_atomic"):
        model.save_base = _in_transaction(model, model.save_base)  # type: ignore[method-assign]


def _in_transaction(model: type[Model], save_base: Callable[..., None]) -> Callable[..., None]:
    """Django commits a row before it sends `post_save`; a crash there would lose the event."""

    @wraps(save_base)
    def atomic_save_base(self: Model, *args: Any, **kwargs: Any) -> None:
        bindings = bound.get(model)
        # A child has a wrapper of its own.
        if type(self) is not model or not bindings or kwargs.get("raw"):
            return save_base(self, *args, **kwargs)
        using = kwargs.get("using") or router.db_for_write(type(self), instance=self)
        names = {name for binding in bindings for name in binding.fields or ()}
        state, adding, pk = vars(self._state), self._state.adding, self.pk
        # A host's receiver may save the object again from inside this save.
        outer = state.get("webhooks_previous")
        with database.atomic(using):
            try:
                state["webhooks_previous"] = changes.stored_values(self, names, using)
                return save_base(self, *args, **kwargs)
            except Exception:
                self._state.adding, self.pk = adding, pk
                raise
            finally:
                state["webhooks_previous"] = outer

    atomic_save_base.webhooks_atomic = True  # type: ignore[attr-defined]
    return atomic_save_base


def _after_save(sender: type[Model], instance: Model, **arguments: Any) -> None:
    if arguments["raw"]:
        return
    stored, written = vars(instance._state).get("webhooks_previous"), arguments["update_fields"]
    touched = [b for b in bound[sender] if changes.may_change(sender, b.fields, written)]
    if not touched and not uncommitted.has_events(sender, instance.pk):
        return
    saved = instance if changes.matches_row(instance, written) else changes.reread(instance)
    fired = []
    for binding in touched:
        extra = {}
        if binding.fields is not None:
            extra["previous"] = {name: stored and stored[name] for name in binding.fields}
            if stored and not changes.differs(saved, extra["previous"]):
                continue
        if binding.applies(sender=sender, instance=saved, **arguments, **extra):
            fired.append(binding)
    emit_or_rewrite(saved, fired)
