"""Serializer parts that the host's DRF settings cannot change."""

from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from drf_spectacular.utils import extend_schema_field
from rest_framework import ISO_8601, serializers
from rest_framework.fields import SkipField

from django_webhooks.api.errors import messages_in
from django_webhooks.moments import parse_moment

FieldErrors = dict[str, list[str]]


class Body(serializers.Serializer[Any]):
    def read(self, given: Mapping[str, Any]) -> tuple[dict[str, Any], FieldErrors]:
        """Unlike `is_valid`, it keeps the good fields, so that their values can be checked too."""
        values = {}
        # Ignoring a misspelt field would report a change that was never made.
        errors = {
            name: [_("This field cannot be sent here.")]
            for name in given.keys() - self.fields.keys()
        }
        for name, field in self.fields.items():
            try:
                values[name] = field.run_validation(given.get(name, serializers.empty))
            except SkipField:
                pass
            except serializers.ValidationError as error:
                errors[name] = list(messages_in(error.detail))
            except ValidationError as error:
                errors[name] = error.messages
        return values, errors


@extend_schema_field(
    {"anyOf": [{"type": "string"}, {"type": "array", "items": {"type": "string"}}]}
)
class TextOrList(serializers.Field):  # type: ignore[type-arg]
    def to_internal_value(self, data: Any) -> list[str]:
        texts = serializers.ListField(child=serializers.CharField())
        return list(texts.run_validation(data if isinstance(data, list) else [data]))


class Instant(serializers.DateTimeField):
    def __init__(self, **options: Any) -> None:
        super().__init__(format=ISO_8601, default_timezone=UTC, **options)


class Moment(Instant):
    """As `parse_moment` reads it. Only in `since` does a bare date mean the start of its day."""

    def to_internal_value(self, value: Any) -> datetime:
        return parse_moment(value if isinstance(value, str) else "", is_end=self.source != "since")


class Word(serializers.CharField):
    """One of a set of words, which the schema lists under `name`. The verb checks it."""

    def __init__(self, name: str, words: Callable[[], Iterable[str]], **options: Any) -> None:
        super().__init__(**options)
        self.name, self.words = name, words
