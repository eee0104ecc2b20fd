"""The query parameters of the lists."""

from datetime import datetime
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from django_filters import CharFilter, Filter, FilterSet, UUIDFilter
from rest_framework.filters import BaseFilterBackend
from rest_framework.request import Request

from django_webhooks import deliveries, registry
from django_webhooks.access import Actor
from django_webhooks.access.choosing import with_key
from django_webhooks.api.fields import delivery_statuses
from django_webhooks.api.moments import parse_moment
from django_webhooks.events import search
from django_webhooks.transport import Reason

# Read by the paginator, or sent out of habit by DRF and OAuth 2.0 clients.
OTHER_PARAMETERS = {"cursor", "page_size", "format", "access_token"}


def query_of(request: Request) -> dict[str, str]:
    """The parameters of a GET that is no list. A blank one is left out, as in a list."""
    if repeated := [name for name, values in request.GET.lists() if len(values) > 1]:
        raise ValidationError(dict.fromkeys(repeated, _("Give this only once.")))
    given = request.GET.dict().items()
    return {name: value for name, value in given if value and name not in OTHER_PARAMETERS}


class MomentField(forms.CharField):
    is_end = False

    def clean(self, value: Any) -> datetime | None:
        return parse_moment(value, is_end=self.is_end) if value else None


class EndField(MomentField):
    is_end = True


class StatusField(forms.CharField):
    def clean(self, value: Any) -> str | None:
        statuses = delivery_statuses()
        for name, status in statuses.items():
            if name.lower() == self.to_python(value).lower():  # type: ignore[union-attr]
                return status
        if value:
            raise ValidationError(_("Choose one of: %s.") % ", ".join(statuses))
        return None


class OutcomeField(forms.CharField):
    def clean(self, value: Any) -> str:
        outcome = str(super().clean(value)).lower()
        if outcome not in ("", "succeeded", "failed"):
            raise ValidationError(_("Choose one of: %s.") % "succeeded, failed")
        return outcome


def _filter(form_field: type[forms.Field], **options: Any) -> Any:
    filter_ = Filter(**options)
    filter_.field_class = form_field
    return filter_


def _id(help_text: str, **options: Any) -> Any:
    return _filter(
        forms.IntegerField, min_value=1, max_value=2**63 - 1, help_text=help_text, **options
    )


def _subscription(**options: Any) -> Any:
    return _id("A subscription's id.", **options)


def _type(path: str) -> Any:
    return CharFilter(path, method="of_type", help_text="The name of an event type.")


def _reference(path: str) -> Any:
    return CharFilter(path, method="about", help_text="The id of what the event is about.")


def _search() -> Any:
    help_text = "An id of the event, the delivery or the object, or the object's `subject`."
    return CharFilter(method="matching", max_length=300, help_text=help_text)


class Filters(FilterSet):  # type: ignore[misc]
    actor: Actor


class ResendFilters(Filters):
    subscription = _subscription()


class TenantFilters(Filters):
    tenant = CharFilter(method="of_tenant", strip=False, help_text="A tenant's key.")

    def of_tenant(self, rows: Any, name: str, key: str) -> Any:
        tenant = with_key(self.actor.tenants(), key)
        return rows.filter(tenant=tenant) if tenant else rows.none()


class SubscriptionFilters(TenantFilters):
    external_id = CharFilter(help_text="The id that it was given when it was made.")


class HistoryFilters(TenantFilters):
    subscription = _subscription(field_name="subscription_id")


class TimelineFilters(TenantFilters):
    since = _filter(MomentField, method="from_on", help_text="From this date or ISO 8601 time.")
    until = _filter(EndField, method="up_to", help_text="Before this time, or through this date.")

    def from_on(self, rows: Any, name: str, moment: datetime) -> Any:
        return rows.since(moment)

    def up_to(self, rows: Any, name: str, moment: datetime) -> Any:
        return rows.before(moment)

    def of_type(self, rows: Any, path: str, name: str) -> Any:
        # A type that is no longer declared may still have events.
        declared = registry.find(name)
        return rows.filter(**{path: declared.name if declared else name})

    def about(self, rows: Any, path: str, reference: str) -> Any:
        return rows.filter(**{path: reference.lower()})


class EventFilters(TimelineFilters):
    type = _type("type")
    reference = _reference("reference")
    search = _search()

    def matching(self, rows: Any, name: str, term: str) -> Any:
        return search.events(rows, term)


class DeliveryFilters(TimelineFilters):
    status = _filter(
        StatusField, method="with_status", help_text="A status, as any profile names it."
    )
    subscription = _subscription()
    event = UUIDFilter(help_text="An event's id.")
    type = _type("event__type")
    reference = _reference("event__reference")
    resend = _id("A bulk resend's id.", method="of_resend")
    search = _search()

    def matching(self, rows: Any, name: str, term: str) -> Any:
        return search.deliveries(rows, term, self.actor.events("view_delivery"))

    def with_status(self, rows: Any, name: str, status: str) -> Any:
        return deliveries.with_status(rows, status)

    def of_resend(self, rows: Any, name: str, pk: int) -> Any:
        job = self.actor.resends().filter(pk=pk).first()
        return rows & job.deliveries() if job else rows.none()


class AttemptFilters(TimelineFilters):
    status = _filter(OutcomeField, method="ending", help_text="`succeeded` or `failed`.")
    subscription = _subscription()
    delivery = UUIDFilter("delivery__uuid", help_text="A delivery's id.")
    event = UUIDFilter("delivery__event", help_text="An event's id.")
    type = _type("delivery__event__type")

    def ending(self, rows: Any, name: str, outcome: str) -> Any:
        succeeded = Q(reason=Reason.OK)
        return rows.filter(succeeded if outcome == "succeeded" else ~succeeded)


class StrictFilters(BaseFilterBackend):
    """Refuses what it cannot apply: a misspelt filter must not return everything."""

    def filter_queryset(self, request: Request, queryset: QuerySet[Any], view: Any) -> Any:
        if view.action != "list":
            return queryset
        filters = view.filterset_class(request.GET, queryset)
        filters.actor = view.actor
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
            OutcomeField: {"type": "string", "enum": ["succeeded", "failed"]},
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
