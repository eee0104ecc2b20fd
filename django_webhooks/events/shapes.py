"""What the value at a path can be, as far as a type's serializer declares it."""

from collections.abc import Iterable
from functools import lru_cache
from typing import Any, NamedTuple

from django.db import models
from rest_framework import ISO_8601, serializers
from rest_framework.settings import api_settings

from django_webhooks.events import paths, serializing
from django_webhooks.events.versions import Pins
from django_webhooks.registry import Declaration


class Shape(NamedTuple):
    # Of the value, or of a list's items:
    # text, number, boolean, time, date, clock, uuid, object, or any.
    kind: str = "any"
    is_list: bool = False
    # Null or missing.
    may_be_null: bool = True
    choices: tuple[Any, ...] = ()
    decimal_places: int | None = None
    # Whether it may have members that the serializer does not list.
    is_open: bool = True


_PLAIN_KINDS: list[tuple[Any, str]] = [
    (serializers.BooleanField, "boolean"),
    ((serializers.IntegerField, serializers.FloatField, serializers.DecimalField), "number"),
    ((serializers.CharField, serializers.FileField), "text"),
]
# Each with the setting that gives its format.
_TIME_KINDS: list[tuple[Any, str, str]] = [
    (serializers.DateTimeField, "time", "DATETIME_FORMAT"),
    (serializers.DateField, "date", "DATE_FORMAT"),
    (serializers.TimeField, "clock", "TIME_FORMAT"),
]
# With one of these, a serializer may show fields that depend on the object or the context.
_SHAPING = ("__init__", "fields", "get_fields", "get_field_names", "to_representation")


def at(path: str, types: Iterable[Declaration], pins: Pins | None) -> list[Shape]:
    """One for each serializer that may have the path. With no `pins`, those of every version."""
    found = []
    for type_ in types:
        own: list[Any] = paths.serializers_of(type_, pins)
        for serializer in own or [None]:
            if shape := _at(path, serializer):
                found.append(shape)
    return found


def is_text(path: str, type_: Declaration | None, version: str | None) -> bool:
    shape = _at(path, type_.serializer_for(version) if type_ else None)
    return shape is not None and shape.kind == "text"


def _at(path: str, serializer: Any) -> Shape | None:
    shapes = _shapes(serializer) if serializer else {}
    if path in shapes:
        return shapes[path]
    while path:
        path = path.rpartition("__")[0]
        if path in shapes and shapes[path].is_open:
            return Shape()
    return None if shapes else Shape()


@lru_cache(maxsize=1024)
def _shapes(serializer: type[Any]) -> dict[str, Shape]:
    shapes: dict[str, Shape] = {}
    # The paths of serializers, from which what is declared may not be all that comes out.
    reshaped: set[str] = set()
    for path, field in paths.own_fields(serializer):
        shape = _shape(field)
        parent_path = path.rpartition("__")[0]
        parent = shapes.get(parent_path)
        if parent is None:
            shape = shape._replace(may_be_null=False)
        elif parent_path in reshaped:
            shape = _loosened(shape)
        elif parent.may_be_null or parent.is_list:
            shape = shape._replace(may_be_null=True)
        if shape.kind == "object" and (shape.is_open or parent_path in reshaped):
            reshaped.add(path)
        shapes[path] = shape
    return shapes


def _loosened(shape: Shape) -> Shape:
    kind = shape.kind if shape.kind in ("text", "number", "boolean", "object") else "any"
    return Shape(kind, shape.is_list, is_open=shape.is_open)


def _shape(field: Any) -> Shape:
    if isinstance(field, serializers.DictField):
        return Shape("object")
    item = serializing.item_of(field)
    is_list = item is not field or isinstance(field, serializers.MultipleChoiceField)
    if isinstance(item, serializers.Serializer):
        return Shape("object", is_list, is_open=_overrides(item, _SHAPING))
    # People leave `allow_null` off what is only read, and off nested serializers.
    is_optional = not field.required and field.source != "id"
    may_be_null = field.allow_null or is_optional or "." in str(field.source)
    if _overrides(item, ["to_representation"]):
        return Shape()
    choices = tuple(item.choices) if isinstance(item, serializers.ChoiceField) else ()
    kind = _kind(item, choices)
    if kind == "any":
        is_scalar = isinstance(item, serializers.ChoiceField | serializers.PrimaryKeyRelatedField)
        return Shape(kind, is_list, is_open=not is_scalar)
    if choices and item.allow_blank:
        choices += ("",)
    is_whole = isinstance(item, serializers.IntegerField)
    places = 0 if is_whole else getattr(item, "decimal_places", None)
    return Shape(kind, is_list, may_be_null, choices, places, is_open=False)


def _kind(field: Any, choices: tuple[Any, ...]) -> str:
    if choices:
        if all(isinstance(choice, str) for choice in choices):
            return "text"
        are_numbers = all(isinstance(it, int) and not isinstance(it, bool) for it in choices)
        return "number" if are_numbers else "any"
    if isinstance(field, serializers.UUIDField):
        return "uuid" if field.uuid_format == "hex_verbose" else "any"
    if isinstance(field, serializers.PrimaryKeyRelatedField):
        return _kind_of_key(field)
    if getattr(field, "localize", False):
        return "any"
    for cls, kind, setting in _TIME_KINDS:
        if isinstance(field, cls):
            form = getattr(field, "format", getattr(api_settings, setting))
            return kind if form is None or form.lower() == ISO_8601 else "any"
    return next((kind for cls, kind in _PLAIN_KINDS if isinstance(field, cls)), "any")


def _kind_of_key(field: Any) -> str:
    if field.pk_field is not None or field.queryset is None:
        return "any"
    key = field.queryset.model._meta.pk
    if isinstance(key, models.UUIDField):
        return "uuid"
    is_djangos = type(key).__module__.startswith("django.")
    return "number" if is_djangos and isinstance(key, models.IntegerField) else "any"


def _overrides(field: Any, names: Iterable[str]) -> bool:
    bases = type(field).__mro__[:-1]
    own = [cls for cls in bases if not cls.__module__.startswith("rest_framework.")]
    return any(name in vars(cls) for cls in own for name in names)
