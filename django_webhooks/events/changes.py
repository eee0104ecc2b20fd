"""What a save changed, judged against the stored row rather than a copy that may be stale."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from decimal import Decimal
from typing import Any

from django.core.exceptions import ImproperlyConfigured
from django.db import connections
from django.db.models import DecimalField, Field, Model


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
    if (
        not names
        or instance.pk is None
        or (instance._state.adding and instance._meta.pk.has_default())
    ):
        return None
    features = connections[using].features
    row = type(instance)._base_manager.using(using).filter(pk=instance.pk).order_by()
    row = row.select_for_update(no_key=features.has_select_for_no_key_update)
    return next(iter(row.values(*names)), None)


def may_change(
    model: type[Model], names: Iterable[str] | None, update_fields: Collection[str] | None
) -> bool:
    if names is None or update_fields is None:
        return True
    fields = [_field(model, name) for name in names]
    return any(f.generated or f.name in update_fields or f.attname in update_fields for f in fields)


def differs(instance: Model, previous: Mapping[str, Any]) -> bool:
    fields = ((_field(instance, name), before) for name, before in previous.items())
    return any(f.to_python(getattr(instance, f.attname)) != before for f, before in fields)


def matches_row(instance: Model, update_fields: Collection[str] | None) -> bool:
    """Whether an object that was just saved holds what the database does."""
    return update_fields is None and not any(
        _is_settled_by_database(field, vars(instance).get(field.attname))
        for field in instance._meta.concrete_fields
    )


def _is_settled_by_database(field: "Field[Any, Any]", value: Any) -> bool:
    if field.generated or hasattr(value, "resolve_expression"):
        return True
    if isinstance(field, DecimalField) and value is not None:
        number: Decimal = field.to_python(value)
        return number != round(number, field.decimal_places)
    return False


def reread(instance: Model) -> Model:
    """A copy with the row's values. The caller's object stays as it is."""
    stored = copy(instance)
    stored.refresh_from_db(using=instance._state.db)
    return stored
