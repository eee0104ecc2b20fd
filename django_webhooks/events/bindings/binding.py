"""One call of `emit_on`, and the list of them all."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache
from typing import TYPE_CHECKING, Any

from django.db.models import Model
from django.dispatch import Signal

from django_webhooks.events import muting

if TYPE_CHECKING:
    from django_webhooks.events.types import EventType


@dataclass(frozen=True, eq=False)
class Binding:
    type: "EventType"
    signal: Signal
    sender: Any
    when: Callable[..., object] | None = None
    # The names given as `fields`, each with its attribute: "store" is kept in "store_id".
    fields: Mapping[str, str] = field(default_factory=dict)

    def applies(self, arguments: Mapping[str, Any], previous: Mapping[str, Any] = {}) -> bool:
        if muting.is_muted(self.type):
            return False
        if self.fields:
            arguments = {**arguments, "previous": previous}
        return self.when is None or bool(self.when(**arguments))


bindings: list[Binding] = []


def add(binding: Binding) -> None:
    bindings.append(binding)
    covering.cache_clear()


@cache
def covering(signal: Signal, model: type[Model]) -> list[Binding]:
    """The bindings of a model signal to this model, or to one that it inherits from."""
    return [b for b in bindings if b.signal is signal and issubclass(model, b.sender)]
