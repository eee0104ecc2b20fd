"""What an event is about, and the one search that finds it by that."""

import re
import unicodedata
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple, TypeVar
from uuid import UUID

from django.db.models import Model, Q, QuerySet

from django_webhooks import tenants
from django_webhooks.events import word_index
from django_webhooks.models import Delivery, Event, database
from django_webhooks.models.event import MAX_REFERENCE_LENGTH

E = TypeVar("E", bound=QuerySet[Event])
D = TypeVar("D", bound=QuerySet[Delivery])

# A search by words, or of deliveries, finds this many of the newest events that match.
MAX_EVENTS = 1000

_UUID = re.compile(r"\{?([0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12})\}?")
_OBJECT_KEY = re.compile(r"\w+\.\w+:\S+")


class About(NamedTuple):
    """The columns of an event that searches read."""

    reference: str = ""
    subject: str | None = None
    subject_key: str | None = None
    object_type: str | None = None
    object_id: str | None = None

    @property
    def key(self) -> str:
        return f"{self.object_type}:{self.object_id}" if self.object_id else self.reference


def describe(data: Mapping[str, Any], subject: object = None, row: Model | None = None) -> About:
    text = None if subject is None else _clean(str(subject)) or None
    identity = _identity(row._meta.model, row.pk) if row is not None and row.pk is not None else ()
    return About(_reference(data), text, text and (_normal(text) or None), *identity)


def object_key(row: Model) -> str:
    """Such as "shop.order:15". As a search term, it finds the events about that row alone."""
    return key_of_row(row._meta.model, row.pk)


def key_of_row(model: type[Model], pk: Any) -> str:
    return ":".join(_identity(model, pk))


def about(row: Model) -> QuerySet[Event]:
    """The events about one of the host's objects, in every tenant."""
    object_type, object_id = _identity(row._meta.model, row.pk)
    return Event.objects.filter(object_type=object_type, object_id=object_id)


def events(queryset: E, term: str, tenant_ids: Collection[int] | None = None) -> E:
    """Those with this id, reference or object, or these words in their subjects.

    A blank term finds all. Naming the tenants that `queryset` is kept to makes it faster.
    """
    if not term.strip():
        return queryset
    typed = _clean(term).lower()
    # A subject is cut before its accents go, so a long term must be too.
    normal = _normal(_clean(term))
    object_type, _, object_id = "".join(term.split()).lower().partition(":")
    references = {typed, normal}
    found = Q(subject_key=normal) | Q(object_id=normal)
    if object_id:
        found |= Q(object_type=_clean(object_type), object_id=_normal(object_id))
    if uuid := _uuid(normal):
        references.add(str(uuid))
        found |= Q(pk=uuid)
    elif (words := word_index.words_of(normal)) and not _OBJECT_KEY.fullmatch(normal):
        ids = word_index.find(queryset, words, tenant_ids, MAX_EVENTS)
        if ids:
            found |= Q(pk__in=database.listed(ids))
    found |= Q(reference__in=references - {""})
    if database.connection().vendor == "sqlite":
        # It keeps no statistics, and would rather read all of the tenant's events in order.
        return queryset.filter(pk__in=Event.objects.filter(found).values("pk"))
    return queryset.filter(found)


def deliveries(
    queryset: D, term: str, visible: QuerySet[Event], tenant_ids: Collection[int] | None = None
) -> D:
    """Those with this id, or of an event among `visible` that `events` finds."""
    if not term.strip():
        return queryset
    # Literal ids keep every database on the index of deliveries by event.
    matching = events(visible, term, tenant_ids).order_by("-pk")
    found = Q(event__in=list(matching.values_list("pk", flat=True)[:MAX_EVENTS]))
    if uuid := _uuid(_normal(term)):
        found |= Q(uuid=uuid)
    return queryset.filter(found)


def _reference(data: Mapping[str, Any]) -> str:
    """The id of what the event is about: `id`, `orderId`, or else the first `…_id`."""
    value = data.get("id", data.get("orderId"))
    if value is None:
        value = next((data[key] for key in data if str(key).endswith(("_id", "Id"))), None)
    text = str(value).lower() if isinstance(value, str | int | UUID) else ""
    return text[:MAX_REFERENCE_LENGTH] if text.isprintable() else ""


def _identity(model: type[Model], pk: Any) -> tuple[str, str]:
    root = tenants.root_model(model)
    stored = root._meta.pk.to_python(pk)
    return root._meta.label_lower[:MAX_REFERENCE_LENGTH], _normal(str(stored))


def _clean(text: str) -> str:
    if not text.isprintable():
        text = "".join(c if c.isprintable() else " " for c in text)
    return " ".join(text.split())[:MAX_REFERENCE_LENGTH].rstrip()


def _normal(text: str) -> str:
    """Without what people type either way: case, accents, a leading #, and a UUID's hyphens."""
    if not text.isascii():
        parts = unicodedata.normalize("NFKD", text)
        text = "".join(c for c in parts if not unicodedata.combining(c))
    text = _clean(text.casefold()).lstrip("# ")
    return uuid.hex if (uuid := _uuid(text)) else text


def _uuid(text: str) -> UUID | None:
    return UUID(found[1]) if (found := _UUID.fullmatch(text)) else None
