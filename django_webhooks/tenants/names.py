"""Tenants as the host names them today, and the host's objects that could become tenants."""

from collections import Counter
from collections.abc import Iterable, Iterator
from typing import Any

from django.apps import apps
from django.core.exceptions import FieldDoesNotExist
from django.db.models import CharField, Model, Q, Value
from django.db.models.functions import StrIndex, Substr
from django.utils.translation import gettext as _

from django_webhooks import registry
from django_webhooks.models import Tenant
from django_webhooks.models.tenant import original_key
from django_webhooks.tenants.keys import host_objects, parse_key, root_model, unsaved


def with_current_names(tenants: Iterable[Tenant]) -> list[Tenant]:
    """Reads the names again from the host's objects, with one query for each model.

    Afterwards `str(tenant)` also marks a deleted object, and tells namesakes apart.
    """
    rows = list(tenants)
    objects = host_objects(row.key for row in rows)
    for row in rows:
        row.label = ""
        if found := objects.get(row.key):
            _rename(row, unsaved(found).name)
        elif row.key in objects or row.key != original_key(row.key):
            row.label = _("%s (deleted)") % row
    uses = Counter(name for name, key in {(str(row).casefold(), row.key) for row in rows})
    for row in rows:
        if uses[str(row).casefold()] > 1 and row.name:
            row.label = f"{row} ({row.key})"
    return rows


def search_host(text: str, limit: int) -> Iterator[Model]:
    """The newest objects of each tenant model that have this text in a field, or as their key."""
    for model in sorted(tenant_models(), key=lambda model: model._meta.label_lower):
        matches = Q()
        if text:
            fields = [field for field in model._meta.fields if isinstance(field, CharField)]
            parsed = parse_key(f"{model._meta.label_lower}:{text.rpartition(':')[2]}")
            matches = Q(pk__in=[parsed[1]] if parsed else [])
            for field in fields:
                matches |= Q(**{f"{field.name}__icontains": text})
        yield from model._default_manager.filter(matches).order_by("-pk")[:limit]


def tenant_models() -> set[type[Model]]:
    """Those that are declared, and those that are tenants already."""
    labels = Tenant.objects.filter(key__contains=":").values_list(
        Substr("key", 1, StrIndex("key", Value(":")) - 1), flat=True
    )
    in_use = set(labels.distinct())
    used = {model for model in apps.get_models() if model._meta.label_lower in in_use}
    return declared_models() | {root_model(model) for model in used}


def declared_models() -> set[type[Model]]:
    """Those that the event types' `tenant` paths lead to."""
    models = {
        _follow(model, path)
        for type_ in registry.declarations.values()
        if isinstance(path := type_.tenant, str)
        for model in _source_models(type_)
    }
    return {root_model(model) for model in models if model}


def _source_models(type_: Any) -> list[type[Model]]:
    serialized = getattr(getattr(type_.serializer, "Meta", None), "model", None)
    return [*type_.senders, *([serialized] if serialized else [])]


def _follow(model: Any, path: str) -> type[Model] | None:
    try:
        for step in path.split("."):
            field = model and model._meta.get_field(step)
            # `store_id` finds the relation too, but its value is no model instance.
            model = field.related_model if field and field.name == step else None
    except FieldDoesNotExist:
        return None
    return model  # type: ignore[no-any-return]


def _rename(row: Tenant, name: str) -> None:
    if row.name != name:
        row.name = name
        # Stored for searching, and for the day when the host's object is deleted.
        Tenant.objects.filter(pk=row.pk).update(name=name)
