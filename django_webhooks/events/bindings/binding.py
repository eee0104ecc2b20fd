"""One call of `emit_on`, and the list of them all."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from pkgutil import iter_modules
from typing import Any

from django.db.migrations.recorder import MigrationRecorder
from django.db.models import Model
from django.dispatch import Signal

from django_webhooks import migrations
from django_webhooks.events import muting
from django_webhooks.events.bindings import internals
from django_webhooks.events.bindings.context import reading_from_primary
from django_webhooks.models import database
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
        if muting.is_muted(self.type) or _is_before_our_tables():
            return False
        if self.when is None:
            return True
        if self.fields:
            arguments = {**arguments, "previous": previous}
        with reading_from_primary():
            return bool(self.when(**arguments))


def _is_before_our_tables() -> bool:
    """A host's `post_migrate` receiver may save rows before this app is migrated."""
    if not internals.is_migrating():
        return False
    # The test runner migrates one database at a time, and ours may still be the real one.
    if internals.is_loading_fixtures():
        return True
    names = (module.name for module in iter_modules(migrations.__path__))
    newest = max(name for name in names if not name.startswith("_"))
    applied = MigrationRecorder(database.connection()).applied_migrations()
    return ("django_webhooks", newest) not in applied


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
