"""Finds an event's tenants, subject and object in its data, by a path or by a host's function."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

from django.db.models import ForeignKey, Manager, Model
from django.utils.functional import SimpleLazyObject

from django_webhooks import tenants
from django_webhooks.encoding import InvalidEventData
from django_webhooks.models import Tenant
from django_webhooks.registry import Declaration, Locator


class Owner(NamedTuple):
    key: str
    # As the host named it, for the serializer's context.
    tenant: Any


def find(locator: Locator, data: Any) -> Any:
    """A path that crosses a list or a relation to many gives a list."""
    if callable(locator):
        return locator(data)
    for step in locator.split("."):
        if _is_many(data):
            data = [each for item in _listed(data) for each in _listed(_step(item, step))]
        else:
            data = _step(data, step)
    return data


def owners(type_: Declaration, data: Any, given: Any) -> list[Owner]:
    found = _tenant(type_, data, given)
    if isinstance(found, Owner):
        return [found]
    by_key = {tenants.key_of(tenant): tenant for tenant in _listed(found) if tenant is not None}
    return [Owner(*pair) for pair in by_key.items()]


def only_owner(type_: Declaration, data: Any, given: Any) -> Owner:
    found = _tenant(type_, data, given)
    if not isinstance(found, Owner):
        raise InvalidEventData(
            f"{type_.name}: emit makes one event, and this has a list of tenants. "
            "Use emit_many, or name one with tenant=."
        )
    return found


def _tenant(type_: Declaration, data: Any, given: Any) -> Owner | Iterable[Any]:
    if given is None and type_.tenant is not None:
        given = _by_foreign_key(type_.tenant, data) or find(type_.tenant, data)
        if given is None:
            raise InvalidEventData(f"{type_.name}: its tenant, {type_.tenant!r}, is None.")
    if isinstance(given, Owner) or _is_many(given):
        return given  # type: ignore[no-any-return]
    return Owner(tenants.key_of(given), given)


def _by_foreign_key(locator: Locator, data: Any) -> Owner | None:
    """The key is in the object's own column, so the tenant's row is read only if it is used."""
    if callable(locator) or not isinstance(data, Model):
        return None
    field = getattr(getattr(type(data), locator, None), "field", None)
    if not isinstance(field, ForeignKey) or field.name != locator or field.is_cached(data):
        return None
    if field not in data._meta.concrete_fields or not field.target_field.primary_key:
        return None
    if (pk := getattr(data, field.attname)) is None or field.related_model is Tenant:
        return None
    key = tenants.key_of_row(field.related_model, pk)
    return Owner(key, SimpleLazyObject(partial(getattr, data, locator)))


def _step(data: Any, name: str) -> Any:
    if data is None:
        return None
    return data.get(name) if isinstance(data, Mapping) else getattr(data, name)


def _is_many(value: Any) -> bool:
    return isinstance(value, Manager | Iterable) and not isinstance(value, str | Mapping | Model)


def _listed(value: Any) -> list[Any]:
    if not _is_many(value):
        return [value]
    return list(value.all() if isinstance(value, Manager) else value)
