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


def of(types: Iterable[Declaration], pins: Pins | None = None) -> dict[str, str]:
    """Each path with its kind: string, number, boolean, list, object, or any."""
    kinds: dict[str, str] = {}
    for type_ in types:
        for path, field in fields_of(type_, pins):
            if path:
                kind = next((kind for cls, kind in _KINDS if isinstance(field, cls)), "any")
                kinds[path] = kind if kinds.get(path, kind) == kind else "any"
    return kinds


def serializers_of(type_: Declaration, pins: Pins | None) -> list[type[Any]]:
    """That of the pinned version, or else those of all."""
    names = type_.versions if pins is None and type_.versions else [versions.taken(type_, pins)]
    return list(filter(None, map(type_.serializer_for, names)))


def fields_of(type_: Declaration, pins: Pins | None = None) -> Iterator[tuple[str, Any]]:
    """A serializer itself has the empty path."""
    for serializer in serializers_of(type_, pins):
        yield from own_fields(serializer) or [("", serializers.JSONField())]


def has_known_fields(serializer: type[Any]) -> bool:
    return bool(own_fields(serializer))


def own_fields(serializer: type[Any]) -> list[tuple[str, Any]]:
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
