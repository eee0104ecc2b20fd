"""A filter's conditions, the object that states them, and the column that holds it."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from django.db import models

LOOKUPS = ("exact", "in", "gt", "gte", "lt", "lte", "startswith", "contains", "isnull")
NOT = "not"
# As (negated, lookup). The key of one of these may have a list: a condition for each item.
REPEATABLE = {(False, "contains"), (True, "contains"), (True, "startswith")}


class Condition(NamedTuple):
    path: str
    negated: bool
    lookup: str
    value: Any

    @property
    def key(self) -> str:
        """What `split` takes apart."""
        key = f"{self.path}__{NOT}" if self.negated else self.path
        if self.lookup == "exact" and split(key) == (self.path, self.negated, "exact"):
            return key
        return f"{key}__{self.lookup}"

    @property
    def values(self) -> list[Any]:
        is_list = self.lookup == "in" and isinstance(self.value, list | tuple | set)
        return list(self.value) if is_list else [self.value]


def split(key: str) -> tuple[str, bool, str]:
    """The path, whether it is negated, and the lookup."""
    steps = key.split("__")
    lookup = steps.pop() if len(steps) > 1 and steps[-1] in LOOKUPS else "exact"
    negated = len(steps) > 1 and steps[-1] == NOT
    return "__".join(steps[:-1] if negated else steps), negated, lookup


def conditions_of(filter_: Mapping[str, Any] | None) -> list[Condition]:
    found = []
    for key, value in (filter_ or {}).items():
        path, negated, lookup = split(key.strip())
        is_repeated = (negated, lookup) in REPEATABLE and isinstance(value, list | tuple) and value
        for each in value if is_repeated else [value]:
            found.append(Condition(path, negated, lookup, each))
    return found


def filter_of(conditions: Iterable[Condition]) -> dict[str, Any]:
    by_key: dict[str, list[Any]] = {}
    for condition in conditions:
        by_key.setdefault(condition.key, []).append(condition.value)
    return {key: values if values[1:] else values[0] for key, values in by_key.items()}


def to_stored(filter_: Mapping[str, Any]) -> dict[str, Any]:
    """A repeated key keeps its first value, and the others go under `path__not__exact`.

    During an upgrade, a process of 0.2.0 reads this column in `emit`, and would raise or drop
    events on a list. It takes that key for "is not this object", which holds for any plain value.
    """
    stored: dict[str, Any] = {}
    for condition in conditions_of(filter_):
        if condition.key in stored:
            repeats = stored.setdefault(f"{condition.path}__{NOT}__exact", {})
            repeats.setdefault(condition.key, []).append(condition.value)
        else:
            stored[condition.key] = condition.value
    return stored


def from_stored(stored: Mapping[str, Any]) -> dict[str, Any]:
    filter_ = {key: value for key, value in stored.items() if not isinstance(value, dict)}
    for repeats in stored.values():
        for key, others in repeats.items() if isinstance(repeats, dict) else ():
            filter_[key] = [filter_[key], *others]
    return filter_


class FilterField(models.JSONField):
    def get_prep_value(self, value: Any) -> Any:
        return super().get_prep_value(to_stored(value) if isinstance(value, dict) else value)

    def from_db_value(self, value: Any, expression: Any, connection: Any) -> Any:
        stored = super().from_db_value(value, expression, connection)
        return from_stored(stored) if isinstance(stored, dict) else stored

    def deconstruct(self) -> Any:
        # The column is a plain JSON one, and migrations see what is really in it.
        name, _, args, kwargs = super().deconstruct()
        return name, "django.db.models.JSONField", args, kwargs
