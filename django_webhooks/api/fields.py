"""Serializer parts that the host's DRF settings cannot change."""

from collections.abc import Callable, Iterable
from datetime import UTC, datetime
from typing import Any

from django.utils.translation import gettext as _
from rest_framework import ISO_8601, serializers

from django_webhooks.api.moments import parse_moment
from django_webhooks.conf import conf
from django_webhooks.models import Status
from django_webhooks.profiles import MeuPedido, Typedit


class Body(serializers.Serializer[Any]):
    def to_internal_value(self, data: Any) -> Any:
        # Ignoring a misspelt field would report a change that was never made.
        if unknown := [name for name in data if name not in self.fields]:
            message = _("This field cannot be sent here.")
            raise serializers.ValidationError(dict.fromkeys(unknown, message))
        return super().to_internal_value(data)


class Instant(serializers.DateTimeField):
    def __init__(self, **options: Any) -> None:
        super().__init__(format=ISO_8601, default_timezone=UTC, **options)


class RangeEnd(Instant):
    def to_internal_value(self, value: Any) -> datetime:
        return parse_moment(value if isinstance(value, str) else "", is_end=self.source == "until")


class Word(serializers.CharField):
    """One of a set of words, which the schema lists under `name`. The core does the checking."""

    def __init__(self, name: str, words: Callable[[], Iterable[str]], **options: Any) -> None:
        super().__init__(**options)
        self.name, self.words = name, words


def delivery_statuses() -> dict[str, str]:
    """The stored status for each name that a profile may give it."""
    configured = [profile.exhausted_state for profile in conf.profiles.values()]
    exhausted = [Typedit.exhausted_state, MeuPedido.exhausted_state, *configured]
    return {**dict.fromkeys(exhausted, Status.FAILED), **{name: name for name in Status.values}}
