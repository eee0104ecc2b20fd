"""What the database holds, read afresh: the caller's object may be stale, unsaved or cached."""

import json
from collections.abc import Collection, Iterable, Sequence
from functools import cache, cached_property
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import FileField, JSONField, Model, QuerySet

from django_webhooks.events.bindings.internals import Select

Values = dict[str, Any]


class Row:
    def __init__(self, model: type[Model], using: str, values: Values) -> None:
        self.model, self.using, self.values = model, using, values

    @cached_property
    def instance(self) -> Model:
        return self.model.from_db(self.using, list(self.values), list(self.values.values()))

    def with_marks_of(self, original: Model) -> Model:
        """The instance for `when`, with what the caller set on its own, such as `_imported`."""
        marks = {
            name: value
            for name, value in vars(original).items()
            if name not in self.values
            and name not in ("_state", "_prefetched_objects_cache")
            and not hasattr(getattr(self.model, name, None), "__get__")  # a cached property
        }
        instance = self.replace({}).instance if marks else self.instance
        vars(instance).update(marks)
        return instance

    def replace(self, values: Values) -> "Row":
        return Row(self.model, self.using, {**self.values, **values})

    def holds(self, values: Values) -> bool:
        """Whether it has these values, in those of the columns that its model has."""
        return all(
            _same(self.model._meta.get_field(name), self.values[name], value)
            for name, value in values.items()
            if name in self.values
        )


def _same(field: Any, one: Any, other: Any) -> bool:
    if isinstance(field, JSONField):  # Python takes 1 for True.
        return _canonical(one) == _canonical(other)
    if isinstance(field, FileField):  # A save turns NULL into "".
        return (one or "") == (other or "")
    if one == other or (one != one and other != other):  # NaN differs from itself.
        return True
    # The values of a custom field need not define equality.
    return bool(field.get_prep_value(one) == field.get_prep_value(other))


_canonical = json.JSONEncoder(sort_keys=True, default=str).encode


def key_of(instance: Model, table: type[Model] | None = None) -> Any:
    """The primary key as the database would return it, or None while it is not known."""
    key = []
    for field in (table or instance)._meta.pk_fields:
        value = getattr(instance, field.attname)
        if value is None or hasattr(value, "resolve_expression"):
            return None
        key.append(field.to_python(value))
    return key[0] if len(key) == 1 else tuple(key)


@cache
def columns_of(model: type[Model]) -> tuple[str, ...]:
    return tuple(field.attname for field in model._meta.concrete_fields)


def read(db: BaseDatabaseWrapper, model: type[Model], pk: Any) -> Row | None:
    values = _select(db, model, columns_of(model), pk, lock=False)
    return None if values is None else Row(model, db.alias, values)


def lock(db: BaseDatabaseWrapper, table: type[Model], columns: Iterable[str], pk: Any) -> Values:
    """Locks the row of one table, as an update would, and reads columns of that table."""
    return _select(db, table, tuple(columns), pk, lock=True) or {}


def read_many(db: BaseDatabaseWrapper, model: type[Model], pks: Collection[Any]) -> dict[Any, Row]:
    found, columns = {}, columns_of(model)
    if len(pks) > 1 and len(model._meta.pk_fields) == 1:
        query: Any = QuerySet(model, using=db.alias).filter(pk__in=pks).order_by()
        for values in query.values(*columns):
            found[values[model._meta.pk.attname]] = Row(model, db.alias, values)
    # Not only the deleted are missing: MySQL also matches a key that is spelt in another case.
    rows = {pk: found.get(pk) or read(db, model, pk) for pk in pks}
    return {pk: row for pk, row in rows.items() if row}


def _select(
    db: BaseDatabaseWrapper, model: type[Model], columns: Sequence[str], pk: Any, lock: bool
) -> Values | None:
    compiled, query = vars(db).setdefault("webhooks_selects", {}), (model, columns, lock)
    if query not in compiled:
        compiled[query] = Select(db, *query)
    values = compiled[query](pk)
    return None if values is None else dict(zip(columns, values, strict=True))
