"""`emit_on`: from a Django signal to an event."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import wraps
from typing import Any

from django.apps import apps
from django.core.exceptions import ImproperlyConfigured
from django.db import router, transaction
from django.db.models import Model
from django.db.models.signals import ModelSignal, m2m_changed, post_save, pre_save
from django.dispatch import Signal

from django_webhooks.events import changes, emitting, uncommitted
from django_webhooks.models import database
from django_webhooks.registry import Declaration


@dataclass(frozen=True, eq=False)
class Binding:
    type: Declaration
    draft: Callable[[Any], emitting.Draft]
    when: Callable[..., object] | None
    fields: Sequence[str] | None

    def applies(self, **arguments: Any) -> bool:
        return self.when is None or bool(self.when(**arguments))

    def on_signal(self, **arguments: Any) -> None:
        if arguments.get("raw") or not self.applies(**arguments):
            return
        own = {key: value for key, value in arguments.items() if key not in ("signal", "sender")}
        objects = (value for value in own.values() if isinstance(value, Model))
        draft = self.draft(own["instance"] if "instance" in own else next(objects, own))
        if isinstance(arguments["signal"], ModelSignal) and arguments["using"] != database.alias():
            self.store_after_commit(draft, arguments["using"])
        else:
            emitting.store(self.type, [draft])

    def store_after_commit(self, draft: emitting.Draft, using: str) -> None:
        """No transaction spans two databases; waiting at least sends nothing that is undone."""
        transaction.on_commit(lambda: emitting.store(self.type, [draft]), using)


# One receiver serves all of a model's bindings, so that a save reads its previous values once.
on_save: dict[type[Model], list[Binding]] = defaultdict(list)


def connect(binding: Binding, signal: Signal, sender: Any) -> None:
    if signal is pre_save:
        raise ImproperlyConfigured(f"{binding.type.name}: bind post_save, as a save can fail.")
    if binding.fields is not None and (signal is not post_save or isinstance(binding.fields, str)):
        raise ImproperlyConfigured(
            f"{binding.type.name}: fields takes a list of names, and only with post_save."
        )
    if not isinstance(signal, ModelSignal):
        signal.connect(binding.on_signal, sender=sender, weak=False)
        return
    for model in _family(apps.get_model(sender) if isinstance(sender, str) else sender):
        if signal is post_save:
            _watch(model, binding)
        else:
            signal.connect(binding.on_signal, sender=model, weak=False)


def _family(model: type[Model]) -> Iterator[type[Model]]:
    """The model with its proxies and children, which send signals under their own names."""
    yield model
    for child in model.__subclasses__():
        yield from _family(child)


def _watch(model: type[Model], binding: Binding) -> None:
    changes.check_fields(model, binding.fields or ())
    if binding not in on_save[model]:
        on_save[model].append(binding)
    pre_save.connect(_before_save, sender=model)
    post_save.connect(_after_save, sender=model)
    for relation in model._meta.get_fields() if apps.models_ready else model._meta.many_to_many:
        if relation.many_to_many:
            link = getattr(relation, "through", None) or relation.remote_field.through  # type: ignore[union-attr]
            m2m_changed.connect(_after_relation_change, sender=link)
    if not hasattr(model.save_base, "webhooks_atomic"):
        model.save_base = _in_transaction(model.save_base)  # type: ignore[method-assign]


def _in_transaction(save_base: Callable[..., None]) -> Callable[..., None]:
    """Django commits a row before it sends `post_save`; a crash there would lose the event."""

    @wraps(save_base)
    def atomic_save_base(self: Model, *args: Any, **kwargs: Any) -> None:
        using = kwargs.get("using") or router.db_for_write(type(self), instance=self)
        adding, pk = self._state.adding, self.pk
        try:
            with database.atomic(using):
                save_base(self, *args, **kwargs)
        except Exception:
            self._state.adding, self.pk = adding, pk
            raise

    atomic_save_base.webhooks_atomic = True  # type: ignore[attr-defined]
    return atomic_save_base


def _before_save(sender: type[Model], instance: Model, raw: bool, using: str, **_: Any) -> None:
    names = {name for binding in on_save[sender] for name in binding.fields or ()}
    if names and not raw:
        vars(instance._state)["webhooks_previous"] = changes.stored_values(instance, names, using)


def _after_save(sender: type[Model], instance: Model, **arguments: Any) -> None:
    if arguments["raw"]:
        return
    stored = vars(instance._state).pop("webhooks_previous", None)
    saved = changes.with_expressions_resolved(instance)
    fired = []
    for binding in on_save[sender]:
        extra = {}
        if binding.fields is not None:
            previous = {name: stored and stored[name] for name in binding.fields}
            if stored and not changes.differs(saved, previous, arguments["update_fields"]):
                continue
            extra["previous"] = previous
        if binding.applies(sender=sender, instance=saved, **arguments, **extra):
            fired.append(binding)
    if arguments["using"] == database.alias():
        uncommitted.saved(saved, fired)
    else:
        for binding in fired:
            binding.store_after_commit(binding.draft(saved), arguments["using"])


def _after_relation_change(
    instance: Model, action: str, model: type[Model], pk_set: set[Any] | None, **_: Any
) -> None:
    if action.startswith("post_"):
        uncommitted.changed(instance)
        uncommitted.changed_elsewhere(model, pk_set)
