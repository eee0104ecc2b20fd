"""What the database holds, read afresh: the caller's object may be stale, unsaved or cached."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cache, cached_property
from inspect import getattr_static
from typing import Any

from django.core.exceptions import ValidationError
from django.db import connections
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models import Field, FileField, JSONField, Manager, Model, QuerySet
from django.db.models.query_utils import DeferredAttribute

from django_webhooks.events.bindings import internals

Values = dict[str, Any]

# On SQLite each one nests the query a level deeper, and it allows a thousand levels.
MAX_COMPOSITE_KEYS = 500

_canonical = json.JSONEncoder(sort_keys=True, default=str).encode


class Row:
    def __init__(self, model: type[Model], using: str, values: Values) -> None:
        self.model = model
        self.using = using
        self.values = values

    @cached_property
    def instance(self) -> Model:
        return self.model.from_db(self.using, list(self.values), list(self.values.values()))

    def as_requested(self) -> Model:
        """A new instance, of the class that its manager would give. That may be a child's."""
        instance = self.replace({}).instance
        manager = self.model._base_manager
        if type(manager) is Manager or not self.model.__subclasses__():
            return instance
        found = manager.using(self.using).filter(pk=instance.pk).first()
        child = found and read_as(connections[self.using], type(found), self)
        return child.replace({}).instance if child else instance

    def marked(self, marks: Mapping[str, Any]) -> Model:
        """The instance, with attributes that the caller had set on its own."""
        instance = self.replace({}).instance if marks else self.instance
        vars(instance).update(marks)
        return instance

    def replace(self, values: Mapping[str, Any]) -> "Row":
        """The row with other values in those of these columns that its model has."""
        replaced = {column: values.get(column, value) for column, value in self.values.items()}
        return Row(self.model, self.using, replaced)

    def values_of(self, names: Iterable[str]) -> Values:
        """The columns in which these fields are stored."""
        return {c: self.values[c] for name in names for c in columns_of_field(self.model, name)}

    def differs(self, other: "Row", names: Iterable[str] | None = None) -> bool:
        """In one of these fields, or else in any column."""
        if names is None:
            return not all(self._has_same(other, column) for column in self.values)
        return any(self._field_differs(other, name) for name in names)

    def _field_differs(self, other: "Row", name: str) -> bool:
        columns = columns_of_field(self.model, name)
        changed = {column for column in columns if not self._has_same(other, column)}
        if not changed or len(columns) == 1:
            return bool(changed)
        if changed & _linked_columns(self.model, name):
            return True
        # A column may only look like a part of the field, so its descriptor decides.
        return bool(getattr(self.instance, columns[0]) != getattr(other.instance, columns[0]))

    def _has_same(self, other: "Row", column: str) -> bool:
        field: Any = self.model._meta.get_field(column)
        own = self.values[column]
        theirs = other.values[column]
        if isinstance(field, JSONField):  # Python takes 1 for True.
            return _canonical(own) == _canonical(theirs)
        if isinstance(field, FileField):  # A save turns NULL into "".
            return (own or "") == (theirs or "")
        if own == theirs or (own != own and theirs != theirs):  # NaN differs from itself.
            return True
        # The values of a custom field need not define equality.
        return bool(field.get_prep_value(own) == field.get_prep_value(theirs))


def table_of(model: type[Model]) -> type[Model]:
    """The model itself, or the one that it is a proxy of."""
    return model._meta.concrete_model or model


@cache
def columns_of(model: type[Model]) -> tuple[str, ...]:
    return tuple(field.attname for field in model._meta.concrete_fields)


@cache
def columns_of_field(model: type[Model], name: str) -> tuple[str, ...]:
    """The field's own column first. One with a descriptor of its own may have added more."""
    field: Any = model._meta.get_field(name)
    if isinstance(getattr_static(model, field.attname, None), DeferredAttribute):
        return (field.attname,)
    linked = _linked_columns(model, name)
    others = [
        column
        for column in columns_of(model)
        if column in linked or column.lstrip("_").startswith(f"{field.name}_")
    ]
    return tuple(dict.fromkeys([field.attname, *others]))


@cache
def _linked_columns(model: type[Model], name: str) -> set[str]:
    """Those whose fields refer to this one, as a translation or an amount's currency does."""
    field: Any = model._meta.get_field(name)
    return {
        other.attname
        for other in model._meta.concrete_fields
        for value in vars(other).values()
        if isinstance(value, Field) and value.name == field.name and other is not field
    }


def marks_of(instance: Model) -> Values:
    """What the caller set on its object beside the fields, such as `_imported`."""
    model = type(instance)
    return {
        name: value
        for name, value in vars(instance).items()
        if name not in columns_of(model)
        and name not in internals.INSTANCE_CACHES
        and not hasattr(getattr_static(model, name, None), "__get__")  # a cached property
    }


def key_of(instance: Model, table: type[Model] | None = None) -> Any:
    """The primary key as the database would return it, or None while it is not known."""
    key = []
    for field in (table or instance)._meta.pk_fields:
        value = getattr(instance, field.attname)
        if value is None or hasattr(value, "resolve_expression"):
            return None
        try:
            key.append(field.to_python(value))
        except ValidationError:  # Django raises its own error when it writes this key.
            return None
    return key[0] if len(key) == 1 else tuple(key)


def read(db: BaseDatabaseWrapper, model: type[Model], pk: Any) -> Row | None:
    values = _select(db, model, columns_of(model), pk, lock=False)
    return None if values is None else Row(model, db.alias, values)


def read_as(db: BaseDatabaseWrapper, model: type[Model], row: Row) -> Row | None:
    """The row as another model of its family. Columns that it lacks are read."""
    if issubclass(row.model, model):
        return row
    whole = read(db, model, key_of(row.instance))
    return whole and whole.replace(row.values)


def lock(db: BaseDatabaseWrapper, table: type[Model], columns: Iterable[str], pk: Any) -> Values:
    """Locks the row of one table, as an update would, and reads columns of that table."""
    return _select(db, table, tuple(columns), pk, lock=True) or {}


def read_many(
    db: BaseDatabaseWrapper, model: type[Model], pks: Collection[Any], *, lock: bool = False
) -> dict[Any, Row]:
    """Leaves out the rows that do not exist. It locks as an update would."""
    columns = columns_of(model)
    if len(pks) == 1:
        [pk] = pks
        values = _select(db, model, columns, pk, lock)
        return {} if values is None else {pk: Row(model, db.alias, values)}
    keys = list(pks)
    if model._meta.is_composite_pk and len(keys) > MAX_COMPOSITE_KEYS:
        first = read_many(db, model, keys[:MAX_COMPOSITE_KEYS], lock=lock)
        return first | read_many(db, model, keys[MAX_COMPOSITE_KEYS:], lock=lock)
    query: Any = QuerySet(model, using=db.alias).filter(pk__in=keys).order_by("pk")
    if lock:
        query = query.select_for_update(no_key=db.features.has_select_for_no_key_update)
    key_columns = [field.attname for field in model._meta.pk_fields]
    found = {}
    for values in query.values(*columns):
        key = tuple(values[column] for column in key_columns)
        found[key if len(key) > 1 else key[0]] = Row(model, db.alias, values)
    # MySQL also matches a key that is spelt in another case, and returns it as it is stored.
    if not found.keys() <= set(pks):
        return {pk: row for pk in pks if (row := found.get(pk) or read(db, model, pk))}
    return found


def _select(
    db: BaseDatabaseWrapper, model: type[Model], columns: Sequence[str], pk: Any, lock: bool
) -> Values | None:
    compiled = vars(db).setdefault("webhooks_selects", {})
    query = (model, columns, lock)
    if query not in compiled:
        compiled[query] = internals.Select(db, *query)
    values = compiled[query](pk)
    return None if values is None else dict(zip(columns, values, strict=True))
