"""Serializer fields for payloads."""

from copy import copy
from typing import Any, cast

from django.utils.translation import gettext_lazy as _
from drf_spectacular.utils import extend_schema_field
from rest_framework.fields import Field, SkipField
from rest_framework.relations import PKOnlyObject
from rest_framework.serializers import Serializer

_CHANGE = {"type": "object", "properties": {"old": {}, "new": {}}, "required": ["old", "new"]}


@extend_schema_field({"type": "object", "additionalProperties": _CHANGE})
class ChangesField(Field[Any, Any, Any, Any]):
    """What changed among a binding's `fields`: `{"status": {"old": "new", "new": "paid"}}`.

    It has the names and formats of the fields beside it, and so shows nothing that they do not.
    """

    def __init__(self, **kwargs: Any) -> None:
        text = _("The fields that changed, each with its old and its new value.")
        super().__init__(**{"help_text": text, **kwargs}, source="*", read_only=True)

    def to_representation(self, value: Any) -> dict[str, Any]:
        previous = self.context.get("previous")
        # In a nested serializer the object is another than the one that changed.
        if not previous or id(value) != id(self.root.instance):
            return {}
        old, sources = copy(value), {}
        for name, stored in previous.items():
            column = value._meta.get_field(name)
            vars(old)[column.attname] = stored
            if column.is_relation and column.is_cached(old):
                column.delete_cached_value(old)
            for source in (column.name, column.attname, f"get_{column.name}_display"):
                sources[source] = stored
        changes, parent = {}, cast("Serializer[Any]", self.parent)
        for name, field in parent.fields.items():
            source = str(field.source).partition(".")[0]
            if source in sources and not field.write_only:
                before = None if sources[source] is None else _shown(field, old)
                if before != (after := _shown(field, value)):
                    changes[name] = {"old": before, "new": after}
        return changes


def _shown(field: Any, instance: object) -> Any:
    try:
        value = field.get_attribute(instance)
    except SkipField:
        return None
    is_null = (value.pk if isinstance(value, PKOnlyObject) else value) is None
    return None if is_null else field.to_representation(value)
