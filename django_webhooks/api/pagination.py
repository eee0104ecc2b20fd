"""Pages by cursor, newest first. Nothing is counted, so a page costs the same at any depth."""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.utils.translation import gettext as _
from drf_spectacular.settings import spectacular_settings
from rest_framework import serializers
from rest_framework.exceptions import NotFound
from rest_framework.pagination import Cursor, CursorPagination
from rest_framework.request import Request


class Pages(CursorPagination):
    page_size = 50
    max_page_size = 200
    page_size_query_param = "page_size"

    def get_ordering(self, request: Request, queryset: QuerySet[Any], view: Any) -> tuple[str]:
        self.key = queryset.model._meta.get_field(view.lookup_field)
        return (f"-{view.lookup_field}",)

    def get_page_size(self, request: Request) -> int:
        field = serializers.IntegerField(min_value=1, max_value=self.max_page_size)
        try:
            return int(field.run_validation(request.GET.get("page_size") or self.page_size))
        except serializers.ValidationError as error:
            raise serializers.ValidationError({"page_size": error.detail}) from None

    def decode_cursor(self, request: Request) -> Cursor | None:
        try:
            cursor = super().decode_cursor(request)
            if cursor and cursor.position is not None:
                self.key.run_validators(self.key.to_python(cursor.position))
        except (NotFound, ValidationError):
            message = _("Use the link in a page's “next” or “previous”, unchanged.")
            raise ValidationError({"cursor": message}) from None
        return cursor

    def end_within(self, limit: int, size_of: Callable[[Any], int]) -> list[Any]:
        """Shortens the page to the rows whose sizes fit. Its links then lead to the others."""
        rows = list(self.page or ())
        backwards = bool(self.cursor and self.cursor.reverse)
        # The rows nearest to the cursor stay.
        if backwards:
            rows.reverse()
        count = max(sum(total <= limit for total in accumulate(map(size_of, rows))), 1)
        if count < len(rows):
            first_left_out = str(getattr(rows[count], self.key.attname))
            if backwards:
                self.has_previous = True
                self.previous_position = first_left_out
            else:
                self.has_next = True
                self.next_position = first_left_out
        kept = rows[:count]
        if backwards:
            kept.reverse()
        self.page = kept
        return kept

    def get_paginated_response_schema(self, schema: dict[str, Any]) -> dict[str, Any]:
        link: dict[str, Any] = {"type": "string", "format": "uri", "nullable": True}
        # This also goes in the host's own document, and OpenAPI 3.1 has no `nullable`.
        if not spectacular_settings.OAS_VERSION.startswith("3.0"):
            link = {"type": ["string", "null"], "format": "uri"}
        members = {"next": link, "previous": link, "results": schema}
        return {"type": "object", "properties": members, "required": list(members)}
