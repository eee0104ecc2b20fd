from collections.abc import Callable
from typing import Any

from django.contrib import admin, messages
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.text import format_lazy
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_webhooks.admin import DeliveriesLinkMixin
from example_project.restaurant.models import (
    CancellationCode,
    CancellationRequest,
    Order,
    Status,
    Store,
)
from example_project.scoping import MembersOnlyAdmin


def apply_to_each(request: HttpRequest, rows: QuerySet[Any], step: Callable[[Any], None]) -> None:
    refusals = []
    for row in rows:
        try:
            step(row)
        except ValidationError as error:
            refusals += error.messages
    for refusal in refusals:
        messages.error(request, refusal)
    if len(refusals) < len(rows):
        messages.success(request, _("Done. The events are under Integrations."))


def step_action(status: Status) -> Any:
    """One action per step: a "next step" would go twice on a double click or from a stale list."""

    @admin.action(description=format_lazy(_("Mark as “{}”"), status.label), permissions=["change"])
    def action(_admin: Any, request: HttpRequest, orders: QuerySet[Order]) -> None:
        apply_to_each(request, orders, lambda order: order.move_to(status))

    action.__name__ = f"mark_{status.lower()}"
    return action


@admin.register(Store)
class StoreAdmin(MembersOnlyAdmin):
    list_display = ["name"]


@admin.register(Order)
class OrderAdmin(DeliveriesLinkMixin, MembersOnlyAdmin):
    members_path = "store__members"
    list_display = ["__str__", "store", "total", "status", "created_at"]
    list_filter = ["status"]
    ordering = ["-created_at"]
    readonly_fields = ["status", "webhook_deliveries"]
    actions = [
        *(step_action(step) for step in Status if step not in (Status.CREATED, Status.CANCELLED)),
        "cancel",
    ]

    def has_delete_permission(self, request: HttpRequest, obj: Order | None = None) -> bool:
        # An open order is cancelled instead, so that receivers can still fetch it.
        return not (obj and obj.is_open) and super().has_delete_permission(request, obj)

    @admin.action(description=_("Cancel the orders"), permissions=["change"])
    def cancel(self, request: HttpRequest, orders: QuerySet[Order]) -> None:
        reason = gettext("Cancelled by the store.")
        apply_to_each(request, orders, lambda order: order.cancel(CancellationCode.OTHER, reason))


@admin.register(CancellationRequest)
class CancellationRequestAdmin(MembersOnlyAdmin):
    members_path = "order__store__members"
    list_display = ["reason", "order", "made_by", "accepted"]
    actions = ["accept", "deny"]

    @admin.action(description=_("Accept, and cancel the order"), permissions=["change"])
    def accept(self, request: HttpRequest, requests: QuerySet[CancellationRequest]) -> None:
        apply_to_each(request, requests, CancellationRequest.accept)

    @admin.action(description=_("Deny"), permissions=["change"])
    def deny(self, request: HttpRequest, requests: QuerySet[CancellationRequest]) -> None:
        apply_to_each(request, requests, CancellationRequest.deny)
