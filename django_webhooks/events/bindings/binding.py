"""One call of `emit_on`, and the list of them all."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.db.models import Model
from django.dispatch import Signal

from django_webhooks.events import muting
from django_webhooks.events.bindings.context import reading_from_primary
from django_webhooks.registry import Declaration


@dataclass(frozen=True, eq=False)
class Binding:
    type: Declaration
    signal: Signal
    sender: Any
    when: Callable[..., object] | None = None
    fields: tuple[str, ...] = ()
    # For `m2m_changed`: the relation's table. `sender` is then the model that declares the field.
    through: Any = None

    def applies(self, arguments: Mapping[str, Any], previous: Mapping[str, Any] = {}) -> bool:
        if muting.is_muted(self.type):
            return False
        if self.when is None:
            return True
        if self.fields:
            arguments = {**arguments, "previous": previous}
        with reading_from_primary():
            return bool(self.when(**arguments))


bindings: list[Binding] = []


def add(binding: Binding) -> None:
    bindings.append(binding)
    covering.cache_clear()


@cache
def covering(signal: Signal, model: type[Model]) -> list[Binding]:
    """The bindings of a model signal to this model, or to one that it inherits from."""
    return [b for b in bindings if b.signal is signal and issubclass(model, b.sender)]


def is_model(sender: object) -> bool:
    return isinstance(sender, type) and issubclass(sender, Model)


def family(model: type[Model]) -> Iterator[type[Model]]:
    """The model, with its proxies and children."""
    if not model._meta.abstract:
        yield model
    for child in model.__subclasses__():
        yield from family(child)
