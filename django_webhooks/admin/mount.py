"""Shows the panel's pages inside an admin site."""

from typing import Any

import django
from django.contrib import admin, messages
from django.db.models import QuerySet
from django.http import HttpRequest, HttpResponseBase
from django.urls import reverse
from django.views import View

from django_webhooks import access
from django_webhooks.models import Delivery, Event, Subscription, Tenant
from django_webhooks.panel.mount import MANAGE_MEMBERS, Mount

# The admin, and the `has_…_permission` method of it, that can withhold each permission.
GUARDS = {
    "view_subscription": (Subscription, "view"),
    "add_subscription": (Subscription, "add"),
    "change_subscription": (Subscription, "change"),
    "delete_subscription": (Subscription, "delete"),
    "reveal_secret": (Subscription, "reveal"),
    "view_event": (Event, "view"),
    "view_delivery": (Delivery, "view"),
    "resend_delivery": (Delivery, "resend"),
    "manage_access": (Tenant, "view"),
    MANAGE_MEMBERS: (Tenant, "change"),
}


def actor_of(request: Any) -> access.Actor:
    """One for each request: the admin's sidebar asks for several permissions on every page."""
    if not hasattr(request, "_webhooks_actor"):
        request._webhooks_actor = access.user_actor(request.user, via="admin")
    return request._webhooks_actor  # type: ignore[no-any-return]


class AdminMount(Mount):
    frame = "admin/django_webhooks/frame.html"

    def __init__(self, request: HttpRequest, model_admin: "admin.ModelAdmin[Any]") -> None:
        super().__init__(request, actor_of(request))
        self.model_admin, self.site = model_admin, model_admin.admin_site
        request.current_app = self.site.name

    def url(self, name: str, *args: Any) -> str:
        return reverse(f"admin:django_webhooks_{name}", args=args, current_app=self.site.name)

    def say(self, level: str, message: str) -> None:
        messages.add_message(self.request, messages.DEFAULT_LEVELS[level.upper()], message)

    def context(self) -> dict[str, Any]:
        return {
            **self.site.each_context(self.request),
            "opts": self.model_admin.opts,
            "breadcrumbs_are_a_list": django.VERSION >= (6, 1),
        }

    def allows(self, permission: str) -> bool:
        model, verb = GUARDS[permission]
        if not self.site.is_registered(model):
            return False
        admins = [self.site.get_model_admin(model)]
        if verb == "resend":  # Subscriptions have buttons that resend too.
            admins.append(self.model_admin)
        return all(getattr(it, f"has_{verb}_permission")(self.request) for it in admins)

    def run_action(self, name: str, page: type[View], rows: QuerySet[Any]) -> HttpResponseBase:
        return getattr(self.model_admin, name)(self.request, rows)  # type: ignore[no-any-return]
