from typing import Any

from django.contrib import admin
from django.db.models import ForeignKey, QuerySet
from django.forms import ModelChoiceField
from django.http import HttpRequest

from example_project.forms import ChangesOnlyForm
from example_project.ownership import OwnedModel


class MembersOnlyAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    """Shows and offers only what belongs to the user's own stores or workspaces."""

    form = ChangesOnlyForm
    members_path = "members"

    def get_queryset(self, request: HttpRequest) -> QuerySet[Any]:
        rows = super().get_queryset(request)
        if request.user.is_superuser:
            return rows
        return rows.filter(**{self.members_path: request.user})

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Any:
        found = super().get_object(request, object_id, from_field)
        if found is None or request.method != "POST":
            return found
        # Locked until the admin commits, so that nobody saves between this read and our write.
        return self.model._default_manager.select_for_update().filter(pk=found.pk).first()

    def get_readonly_fields(self, request: HttpRequest, obj: Any = None) -> list[str]:
        owner = [obj.owner_field] if isinstance(obj, OwnedModel) else []
        return [*owner, *super().get_readonly_fields(request, obj)]

    def formfield_for_foreignkey(
        self, db_field: "ForeignKey[Any, Any]", request: HttpRequest, **kwargs: Any
    ) -> "ModelChoiceField[Any] | None":
        choices = self.admin_site.get_model_admin(db_field.related_model).get_queryset(request)
        if not db_field.null and len(choices[:2]) == 1:
            kwargs["initial"] = choices[0]
        return super().formfield_for_foreignkey(db_field, request, queryset=choices, **kwargs)
