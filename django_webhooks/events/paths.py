"""The fields of a type's data, by the paths that filters use, as far as its serializer tells."""

from collections.abc import Iterable, Iterator
from typing import Any

from rest_framework import serializers

from django_webhooks.events import serializing, versions
from django_webhooks.events.versions import Pins
from django_webhooks.registry import Declaration

MAX_DEPTH = 8

_KINDS: list[tuple[Any, str]] = [
    (serializers.BooleanField, "boolean"),
    ((serializers.IntegerField, serializers.FloatField, serializers.DecimalField), "number"),
    ((serializers.ListSerializer, serializers.ListField, serializers.ManyRelatedField), "list"),
    (serializers.MultipleChoiceField, "list"),
    (serializers.Serializer, "object"),
    ((serializers.CharField, serializers.UUIDField, serializers.FileField), "string"),
    ((serializers.DateTimeField, serializers.DateField, serializers.TimeField), "string"),
]
# With one of these, a serializer may show fields that depend on the object or the context.
_SHAPING = ("__init__", "fields", "get_fields", "get_field_names", "to_representation")
# These hold a single value, of a kind that the serializer does not say.
_SCALARS = (serializers.ChoiceField, serializers.PrimaryKeyRelatedField)


def of(types: Iterable[Declaration], pins: Pins | None = None) -> dict[str, str]:
    """Each path with its kind: string, number, boolean, list, object, or any."""
    kinds: dict[str, str] = {}
    for type_ in types:
        for path, field in fields_of(type_, pins):
            if path:
                kind = next((kind for cls, kind in _KINDS if isinstance(field, cls)), "any")
                kinds[path] = kind if kinds.get(path, kind) == kind else "any"
    return kinds


def may_exist(path: str, types: Iterable[Declaration], pins: Pins | None = None) -> bool:
    """False only when every type's serializer rules it out."""
    for type_ in types:
        fields = list(fields_of(type_, pins))
        if not fields or any(
            known == path or (_is_open(field) and (not known or path.startswith(f"{known}__")))
            for known, field in fields
        ):
            return True
    return False


def fields_of(type_: Declaration, pins: Pins | None = None) -> Iterator[tuple[str, Any]]:
    """Those of the pinned version, or else of all. A serializer itself has the empty path."""
    names = type_.versions if pins is None and type_.versions else [versions.taken(type_, pins)]
    for serializer in filter(None, map(type_.serializer_for, names)):
        yield from _own_fields(serializer) or [("", serializers.JSONField())]


def has_known_fields(serializer: type[Any]) -> bool:
    return bool(_own_fields(serializer))


def _own_fields(serializer: type[Any]) -> list[tuple[str, Any]]:
    try:
        return list(_walk(serializer(context=serializing.context_of({})), ()))
    except Exception:  # It builds its fields from an object or a tenant, and has none here.
        return []


def _walk(field: Any, path: tuple[str, ...]) -> Iterator[tuple[str, Any]]:
    yield "__".join(path), field
    if isinstance(item := serializing.item_of(field), serializers.Serializer):
        for name, child in item.fields.items() if len(path) < MAX_DEPTH else ():
            if not child.write_only:
                yield from _walk(child, (*path, name))


def _is_open(field: Any) -> bool:
    """Whether its value may have members that `_walk` did not find."""
    if isinstance(field, serializers.DictField):
        return True
    item = serializing.item_of(field)
    if isinstance(item, serializers.Serializer):
        return _shapes_its_own_data(item)
    return not isinstance(item, (*_SCALARS, *(cls for cls, _ in _KINDS)))


def _shapes_its_own_data(serializer: Any) -> bool:
    bases = type(serializer).__mro__[:-1]
    own = [cls for cls in bases if not cls.__module__.startswith("rest_framework.")]
    return any(name in vars(cls) for cls in own for name in _SHAPING)
