"""The entries of the admin's index. Each mounts one section of the panel."""

from functools import partial
from typing import Any

from django.contrib import admin
from django.core import checks
from django.db.models import QuerySet
from django.http import HttpRequest
from django.urls import URLPattern, path
from django.utils.translation import gettext_lazy as _

from django_webhooks.admin.mount import GUARDS, AdminMount, actor_of
from django_webhooks.models import Delivery, Event, Subscription, Tenant
from django_webhooks.panel.mount import holds
from django_webhooks.panel.pages import Page
from django_webhooks.panel.queue_actions import ClearQueuesAction
from django_webhooks.panel.resending import ResendAction
from django_webhooks.panel.routes import ROUTES, section_of


class PanelAdmin(admin.ModelAdmin):  # type: ignore[type-arg]
    def check(self, **kwargs: Any) -> list[checks.CheckMessage]:
        """An override that was meant to hide rows would otherwise fail in silence."""
        errors = super().check(**kwargs)
        if self.get_queryset.__module__ != __name__:
            message = f"The pages of {type(self).__name__} do not use its get_queryset()."
            hint = "Remove it, and restrict users with roles or WEBHOOKS['TENANTS_FOR_USER']."
            errors.append(checks.Error(message, hint, type(self), "django_webhooks.E061"))
        return errors

    def get_urls(self) -> list[URLPattern]:
        return [
            path(
                pattern,
                self.admin_site.admin_view(partial(self.serve, page)),
                name=f"django_webhooks_{name}",
            )
            for name, (pattern, page) in ROUTES.items()
            if section_of(name) == self.opts.model_name
        ]

    def serve(self, page: type[Page], request: HttpRequest, **kwargs: Any) -> Any:
        return AdminMount(request, self).serve(page, **kwargs)

    def has_module_permission(self, request: HttpRequest) -> bool:
        return self.has_view_permission(request)

    def has_view_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.granted(request, "view")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.granted(request, "add")

    def has_change_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.granted(request, "change")

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        return self.granted(request, "delete")

    def has_resend_permission(self, request: HttpRequest) -> bool:
        return actor_of(request).can("resend_delivery")

    def has_reveal_permission(self, request: HttpRequest) -> bool:
        return actor_of(request).can("reveal_secret")

    def granted(self, request: HttpRequest, verb: str) -> bool:
        """Whether the user may do this in any of their tenants."""
        names = [name for name, guard in GUARDS.items() if guard == (self.model, verb)]
        return any(holds(actor_of(request), name) for name in names)


class SubscriptionAdmin(PanelAdmin):
    actions = ["clear_queue"]
    # This and `get_queryset` serve a host's `autocomplete_fields`. The pages use neither.
    search_fields = ["description", "masked_url"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Subscription]:
        return actor_of(request).subscriptions()

    @admin.action(description=_("Clear queue"), permissions=["change"])
    def clear_queue(self, request: HttpRequest, queryset: QuerySet[Subscription]) -> Any:
        return self.serve(ClearQueuesAction, request, queryset=queryset)


class DeliveryAdmin(PanelAdmin):
    actions = ["resend"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Delivery]:
        return actor_of(request).deliveries()

    @admin.action(description=_("Resend"), permissions=["resend"])
    def resend(self, request: HttpRequest, queryset: QuerySet[Delivery]) -> Any:
        return self.serve(ResendAction, request, queryset=queryset)


class EventAdmin(PanelAdmin):
    def get_queryset(self, request: HttpRequest) -> QuerySet[Event]:
        return actor_of(request).events()


class TenantAdmin(PanelAdmin):
    search_fields = ["name", "key"]

    def get_queryset(self, request: HttpRequest) -> QuerySet[Tenant]:
        return actor_of(request).tenants("manage_access")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return self.has_change_permission(request)
