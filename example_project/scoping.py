from typing import Any

from django.contrib import admin
from django.db.models import ForeignKey, QuerySet
from django.forms import ModelChoiceField
from django.http import HttpRequest


class MembersOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Shows and offers only what belongs to the user's own stores or workspaces."""

    members_path = "members"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = super().get_queryset(request)
        if request.user.is_superuser:
            return rows
        return rows.filter(**{self.members_path: request.user})

    def formfield_for_foreignkey(
        self, db_field: "ForeignKey[Any, Any]", request: HttpRequest, **kwargs: Any
    ) -> "ModelChoiceField[Any] | None":
        choices = self.admin_site.get_model_admin(db_field.related_model).get_queryset(request)
        if not db_field.null and len(choices[:2]) == 1:
            kwargs["initial"] = choices[0]
        return super().formfield_for_foreignkey(db_field, request, queryset=choices, **kwargs)
