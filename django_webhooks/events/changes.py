"""What a save changed, judged against the stored row rather than a copy that may be stale."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from django.db.models import Field, Model


def _field(model: type[Model] | Model, name: str) -> "Field[Any, Any]":
    return model._meta.get_field(name)  # type: ignore[return-value]


def check_fields(model: type[Model], names: Iterable[str]) -> None:
    for name in names:
        if _field(model, name) not in model._meta.concrete_fields:
            raise ImproperlyConfigured(
                f"{model._meta.label}.{name} is not a column, so a save cannot change it."
            )


def stored_values(instance: Model, names: Collection[str], using: str) -> dict[str, Any] | None:
    """None for a new row. Locks it, as the save will, so concurrent saves see a change once."""
    if instance.pk is None or (instance._state.adding and instance._meta.pk.has_default()):
        return None
    features = connections[using].features
    row = type(instance)._base_manager.using(using).filter(pk=instance.pk).order_by()
    row = row.select_for_update(no_key=features.has_select_for_no_key_update)
    return next(iter(row.values(*names)), None)


def differs(
    instance: Model, previous: Mapping[str, Any], update_fields: Collection[str] | None
) -> bool:
    for name, before in previous.items():
        field = _field(instance, name)
        written = update_fields is None or {field.name, field.attname} & set(update_fields)
        if written and field.to_python(getattr(instance, field.attname)) != before:
            return True
    return False


def with_expressions_resolved(instance: Model) -> Model:
    """The instance, or a copy in which `F("stock") - 1` has become the number that was stored."""
    names = [
        field.attname
        for field in instance._meta.concrete_fields
        if hasattr(vars(instance).get(field.attname), "resolve_expression")
    ]
    if names:
        instance = copy(instance)
        instance.refresh_from_db(using=instance._state.db, fields=names)
    return instance
