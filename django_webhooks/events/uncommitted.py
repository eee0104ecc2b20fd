"""Keeps a saved object's events up to date until their transaction commits."""

from collections import defaultdict
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from django.db import transaction
from django.db.models import Model

from django_webhooks.events import changes, emitting
from django_webhooks.models import Event, database
from django_webhooks.registry import Declaration


class Source(Protocol):
    @property
    def type(self) -> Declaration: ...
    @property
    def draft(self) -> Callable[[Any], emitting.Draft]: ...


class Key(NamedTuple):
    savepoint: str | None
    model: type[Model] | None
    pk: Any


@dataclass(eq=False)
class Emitted:
    """Kept as an `on_commit` callback, which Django drops with any rollback that undoes it."""

    key: Key
    source: Source
    event: Event
    tenant_key: str
    # Whether the object has since emitted something else. Published, unpublished and published
    # again must end with "published", so the last cannot be folded into the first.
    overtaken: bool = False

    def __call__(self) -> None:
        pass


def saved(instance: Model, fired: Sequence[Source]) -> None:
    """Rewrites the object's uncommitted events, and emits those of `fired` that it lacks."""
    current = changed(instance)
    covered = {emitted.source.type for emitted in current if not emitted.overtaken}
    sources = {source.type: source for source in fired}
    if sources.keys() <= covered:
        return
    for emitted in current:
        emitted.overtaken |= emitted.source.type not in sources
    for type_, source in sources.items():
        if type_ not in covered:
            _emit(instance, source)


def changed(instance: Model) -> list[Emitted]:
    """Rewrites the object's uncommitted events, and returns them."""
    current = []
    for emitted in _index().get(_key(type(instance), instance.pk), ()):
        draft = emitted.source.draft(changes.with_expressions_resolved(instance))
        # An object that has moved to another tenant is no longer the first one's business.
        if draft.tenant_key == emitted.tenant_key:
            emitting.rewrite(emitted.event, draft)
            current.append(emitted)
    return current


def changed_elsewhere(model: type[Model], pks: Collection[Any] | None) -> None:
    """For the far side of a many-to-many change. Django names no keys when it clears one."""
    index = _index()
    keys = list(index) if pks is None else [_key(model, pk) for pk in pks]
    stale = [key.pk for key in keys if key in index and key.model is model._meta.concrete_model]
    for instance in model._base_manager.using(database.alias()).filter(pk__in=stale):
        changed(instance)


def _emit(instance: Model, source: Source) -> None:
    draft = source.draft(instance)
    [event] = emitting.store(source.type, [draft])
    if not event._state.adding and database.connection().in_atomic_block:
        emitted = Emitted(_key(type(instance), instance.pk), source, event, draft.tenant_key)
        _index()[emitted.key].append(emitted)
        transaction.on_commit(emitted, database.alias())


def _key(model: type[Model], pk: Any) -> Key:
    # Under TestCase a savepoint stands for the transaction, so tests see what production does.
    db: Any = database.connection()
    depth = sum(block._from_testcase for block in db.atomic_blocks)
    savepoint = db.savepoint_ids[depth - 1] if 0 < depth <= len(db.savepoint_ids) else None
    return Key(savepoint, model._meta.concrete_model, model._meta.pk.to_python(pk))


def _index() -> dict[Key, list[Emitted]]:
    """This transaction's events by object."""
    db = database.connection()
    callbacks, index = vars(db).get("webhooks_emitted", (None, {}))
    # Django starts a new list at every commit and rollback, a savepoint's too.
    if callbacks is not db.run_on_commit:
        index = defaultdict(list)
        for _, callback, *_ in db.run_on_commit:
            if isinstance(callback, Emitted):
                index[callback.key].append(callback)
        vars(db)["webhooks_emitted"] = db.run_on_commit, index
    return index  # type: ignore[no-any-return]
