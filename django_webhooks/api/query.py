"""Reads the query string strictly, and describes the lists' filters in the schema."""

from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from rest_framework.filters import BaseFilterBackend
from rest_framework.request import Request

from django_webhooks.list_filters import (
    ExpandField,
    OutcomeField,
    StateField,
    StatusField,
    delivery_statuses,
)

# Read by the paginator, or sent out of habit by DRF and OAuth 2.0 clients.
OTHER_PARAMETERS = {"cursor", "page_size", "format", "access_token"}


def query_of(request: Request) -> dict[str, str]:
    """The parameters of a GET that is no list. A blank one is left out, as in a list."""
    if repeated := [name for name, values in request.GET.lists() if len(values) > 1]:
        raise ValidationError(dict.fromkeys(repeated, _("Give this only once.")))
    given = request.GET.dict().items()
    return {name: value for name, value in given if value and name not in OTHER_PARAMETERS}


class StrictFilters(BaseFilterBackend):
    """Refuses what it cannot apply: a misspelt filter must not return everything."""

    def filter_queryset(self, request: Request, queryset: QuerySet[Any], view: Any) -> Any:
        if view.action != "list":
            return queryset
        filters = view.filterset_class(view.actor, request.GET, queryset)
        errors = dict(filters.errors)
        for name, values in request.GET.lists():
            if name not in filters.filters and name not in OTHER_PARAMETERS:
                errors[name] = _("This list has no such filter.")
            elif len(values) > 1:
                errors[name] = _("Give this only once.")
        if errors:
            raise ValidationError(errors)
        return filters.qs

    def get_schema_operation_parameters(self, view: Any) -> list[Any]:
        types = {
            forms.IntegerField: {"type": "integer", "minimum": 1},
            forms.UUIDField: {"type": "string", "format": "uuid"},
            StatusField: {"type": "string", "enum": list(delivery_statuses())},
            StateField: {"type": "string", "enum": list(StateField.words)},
            ExpandField: {"type": "string", "enum": list(ExpandField.words)},
            OutcomeField: {"type": "string", "enum": list(OutcomeField.words)},
        }
        return [
            {
                "name": name,
                "in": "query",
                "description": filter_.extra["help_text"],
                "schema": types.get(filter_.field_class, {"type": "string"}),
            }
            for name, filter_ in view.filterset_class.base_filters.items()
        ]
