"""Keeps a saved object's events up to date until their transaction commits."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

from django.db import transaction
from django.db.models import Model

from django_webhooks import tenants
from django_webhooks.events import emitting
from django_webhooks.models import Event, database
from django_webhooks.registry import Declaration


class Source(Protocol):
    @property
    def type(self) -> Declaration: ...
    @property
    def draft(self) -> Callable[[Any], emitting.Draft]: ...


class Key(NamedTuple):
    test_block: object
    model: type[Model]
    pk: Any


@dataclass(eq=False)
class Emitted:
    """Kept as an `on_commit` callback, which Django drops with any rollback that undoes it."""

    key: Key
    model: type[Model]
    source: Source
    event: Event
    tenant_key: str
    # Whether the object has since emitted something else. Published, unpublished and published
    # again must end with "published", so the last cannot be folded into the first.
    overtaken: bool = False
    closed: bool = False

    def __call__(self) -> None:
        pass


def changed(instance: Model, fired: Sequence[Source]) -> None:
    """Rewrites the object's uncommitted events, and emits those of `fired` that it lacks."""
    current = [
        emitted for emitted in _of(type(instance), instance.pk) if _rewrite(emitted, instance)
    ]
    covered = {emitted.source.type for emitted in current if not emitted.overtaken}
    sources = {source.type: source for source in fired}
    if sources.keys() <= covered:
        return
    for emitted in current:
        emitted.overtaken |= emitted.source.type not in sources
    for type_, source in sources.items():
        if type_ not in covered:
            _emit(instance, source)


def overtake(instance: Model) -> None:
    for emitted in _of(type(instance), instance.pk):
        emitted.overtaken = True


def close(instance: Model) -> None:
    """After a deletion, a row with the same key is another object."""
    for emitted in _of(type(instance), instance.pk):
        emitted.closed = True


def has_events(model: type[Model], pk: Any) -> bool:
    return bool(_of(model, pk))


def has_any() -> bool:
    return bool(_index())


def _of(model: type[Model], pk: Any) -> list[Emitted]:
    index = _index()
    return [e for e in index.get(_key(model, pk), ()) if not e.closed] if index else []


def _rewrite(emitted: Emitted, instance: Model) -> bool:
    if not isinstance(instance, emitted.model):  # This time it was saved as its parent.
        instance = emitted.model._base_manager.using(instance._state.db).get(pk=instance.pk)
    # An object that has left its tenant is no longer that tenant's business.
    try:
        draft = emitted.source.draft(instance)
    except emitting.MissingTenant:
        return False
    if draft.tenant_key == emitted.tenant_key:
        emitting.rewrite(emitted.event, draft)
    return draft.tenant_key == emitted.tenant_key


def _emit(instance: Model, source: Source) -> None:
    draft = source.draft(instance)
    [event] = emitting.store(source.type, [draft])
    if not event._state.adding and database.connection().in_atomic_block:
        emitted = Emitted(
            _key(type(instance), instance.pk), type(instance), source, event, draft.tenant_key
        )
        _index()[emitted.key].append(emitted)
        transaction.on_commit(emitted, database.alias())


def _key(model: type[Model], pk: Any) -> Key:
    # Under TestCase the test's own block stands for the transaction, as it would in production.
    db: Any = database.connection()
    depth = sum(block._from_testcase for block in db.atomic_blocks)
    block = None
    if 0 < depth < len(db.atomic_blocks):
        block = db.savepoint_ids[depth - 1] or db.atomic_blocks[depth]
    return Key(block, tenants.root_model(model), model._meta.pk.to_python(pk))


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
