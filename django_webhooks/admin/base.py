"""What every admin of the panel shares: the tenant rule, and lists that never count a table."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from django.contrib import admin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.contrib.admin.options import IncorrectLookupParameters
from django.contrib.admin.views.main import ChangeList
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.forms import CheckboxInput
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404
from django.urls import URLPattern, path, reverse
from django.utils.safestring import SafeString
from django.utils.text import capfirst
from django.utils.translation import gettext as _

from django_webhooks import tenants
from django_webhooks.models import Worker

CURSOR = "before"


def scope_of(request: Any) -> tenants.Scope:
    if not hasattr(request, "_webhooks_scope"):
        request._webhooks_scope = tenants.Scope(request.user)
    return request._webhooks_scope  # type: ignore[no-any-return]


class CursorList(ChangeList):
    """Pages by the last row shown, so the thousandth page costs what the first does."""

    model_admin: "PanelAdmin"

    def __init__(self, request: HttpRequest, *args: Any) -> None:
        super().__init__(request, *args)
        self.title = capfirst(str(self.opts.verbose_name_plural))

    def get_filters(self, request: HttpRequest) -> Any:
        # Like a page number, the cursor is left out of the links that change a filter.
        self.params.pop(CURSOR, None)
        self.filter_params.pop(CURSOR, None)
        return super().get_filters(request)

    def get_ordering(self, request: HttpRequest, queryset: QuerySet[Any]) -> list[Any]:
        return list(self.model_admin.get_ordering(request))

    def get_results(self, request: HttpRequest) -> None:
        key, queryset = self.model_admin.key, self.queryset
        if CURSOR in request.GET:
            if (cursor := self.model_admin.parse_key(request.GET[CURSOR])) is None:
                raise IncorrectLookupParameters
            queryset = self.model_admin.older_than(request, queryset, cursor)
        rows = list(queryset[: self.list_per_page + 1])
        self.result_list = rows[: self.list_per_page]
        self.model_admin.complete(self.result_list)
        self.result_count = self.full_result_count = len(self.result_list)
        self.show_admin_actions = bool(rows)
        self.show_full_result_count = self.can_show_all = self.multi_page = False
        self.newest_url = self.get_query_string() if CURSOR in request.GET else ""
        self.older_url = ""
        if len(rows) > self.list_per_page:
            self.older_url = self.get_query_string({CURSOR: getattr(rows[-2], key)})

    def url_for_result(self, result: Any) -> str:
        return self.model_admin.url("change", result)


class PanelAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    # The column that names a row in URLs and forms, and that lists are ordered by.
    key: ClassVar[str] = "id"

    change_list_template = "admin/django_webhooks/list.html"
    empty_value_display = ""
    list_per_page = 50
    preserve_filters = False
    show_facets = admin.ShowFacets.NEVER
    sortable_by = ()

    def may(self, request: HttpRequest, *permissions: str) -> bool:
        return all(getattr(self, f"has_{name}_permission")(request) for name in permissions)

    def has_resend_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("django_webhooks.resend_delivery")

    def has_reveal_permission(self, request: HttpRequest) -> bool:
        return request.user.has_perm("django_webhooks.reveal_secret")

    def lookup_allowed(self, lookup: str, value: str, request: HttpRequest | None = None) -> bool:
        # Django would filter by any column, and so answer questions about hidden ones.
        return any(lookup == getattr(spec, "parameter_name", None) for spec in self.list_filter)

    def get_actions(self, request: HttpRequest) -> dict[str, Any]:
        # Site-wide actions know neither our rules nor, often, any permission.
        actions = super().get_actions(request)
        return {name: actions[name] for name in actions if name in (self.actions or ())}

    def get_changelist(self, request: HttpRequest, **kwargs: Any) -> type[ChangeList]:
        return CursorList

    def get_ordering(self, request: HttpRequest) -> list[Any]:
        return [f"-{self.key}"]

    def older_than(self, request: HttpRequest, queryset: QuerySet[Any], key: Any) -> QuerySet[Any]:
        return queryset.filter(**{f"{self.key}__lt": key})

    def complete(self, rows: Sequence[Any]) -> None:
        """Loads what the list's columns need, for a whole page at once."""

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> Any:
        response: Any = super().changelist_view(request, extra_context)
        if "cl" in (getattr(response, "context_data", None) or ()):
            response.context_data.update(self.panel_context(request))
        return response

    def panel_context(self, request: HttpRequest) -> dict[str, Any]:
        troubles = list(Worker.objects.live().values_list("trouble", flat=True))
        is_operator = getattr(request.user, "is_superuser", False)
        return {
            "no_worker": not troubles,
            "is_operator": is_operator,
            "troubles": sorted(set(troubles) - {""}) if is_operator else [],
        }

    def action_checkbox(self, obj: Any) -> SafeString:
        label = _("Select %s") % obj
        widget = CheckboxInput({"class": "action-select", "aria-label": label}, lambda value: False)
        return widget.render(ACTION_CHECKBOX_NAME, str(getattr(obj, self.key)))

    def response_action(
        self, request: Any, queryset: QuerySet[Any], *args: Any, **kwargs: Any
    ) -> Any:
        keys = [self.parse_key(text) for text in request.POST.getlist(ACTION_CHECKBOX_NAME)]
        chosen = queryset.filter(**{f"{self.key}__in": [key for key in keys if key]})
        request.POST = request.POST.copy()
        request.POST.setlist(ACTION_CHECKBOX_NAME, list(chosen.values_list("pk", flat=True)))
        return super().response_action(request, queryset, *args, **kwargs)

    def parse_key(self, text: str) -> Any:
        try:
            field: Any = self.opts.get_field(self.key)
            key = field.to_python(text)
            field.run_validators(key)
        except ValidationError:
            return None
        return key

    def find(self, request: HttpRequest, object_id: str) -> Any:
        """A row of another tenant is answered exactly as one that does not exist."""
        return get_object_or_404(
            self.get_queryset(request), **{self.key: self.parse_key(object_id)}
        )

    def route(self, pattern: str, page: Any, name: str) -> URLPattern:
        view: Callable[..., HttpResponse] = self.admin_site.admin_view(
            page.as_view(model_admin=self)
        )
        return path(pattern, view, name=f"django_webhooks_{self.opts.model_name}_{name}")

    def url(self, name: str, obj: Any = None) -> str:
        args = [] if obj is None else [getattr(obj, self.key)]
        return self.site_url(f"{self.opts.model_name}_{name}", *args)

    def site_url(self, name: str, *args: Any) -> str:
        return reverse(f"admin:django_webhooks_{name}", args=args, current_app=self.admin_site.name)
