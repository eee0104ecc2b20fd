"""`emit_on`: what a binding is, and what it does on any signal but a save or a relation change."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from django.db import transaction
from django.db.models import Model

from django_webhooks.events import emitting, uncommitted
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
        if not self.applies(**arguments):
            return
        own = {key: value for key, value in arguments.items() if key not in ("signal", "sender")}
        objects = (value for value in own.values() if isinstance(value, Model))
        data = own["instance"] if "instance" in own else next(objects, own)
        if not isinstance(data, Model):
            emitting.store(self.type, [self.draft(data)])
        elif _lives_with_us(data):
            emitting.store(self.type, [self.draft(data)])
            uncommitted.overtake(data)
        else:
            self.store_after_commit(data)

    def on_delete(self, instance: Model, **arguments: Any) -> None:
        self.on_signal(instance=instance, **arguments)
        uncommitted.close(instance)

    def store_after_commit(self, instance: Model) -> None:
        """No transaction spans two databases; waiting at least sends nothing that is undone."""
        draft = self.draft(instance)
        transaction.on_commit(lambda: emitting.store(self.type, [draft]), instance._state.db)


def emit_or_rewrite(instance: Model, fired: Sequence[Binding]) -> None:
    """For an object that has changed, and matches its row."""
    if _lives_with_us(instance):
        uncommitted.changed(instance, fired)
    else:
        for binding in fired:
            binding.store_after_commit(instance)


def _lives_with_us(instance: Model) -> bool:
    return instance._state.db in (None, database.alias())
