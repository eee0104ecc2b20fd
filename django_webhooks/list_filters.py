"""The filters of the lists. The API takes them as they are, and the panel's menus fill them in."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _
from django_filters import CharFilter, Filter, FilterSet, UUIDFilter

from django_webhooks import deliveries, registry
from django_webhooks.access import Actor
from django_webhooks.access.choosing import with_key
from django_webhooks.conf import conf
from django_webhooks.events import search
from django_webhooks.models import Endpoint, State, Status
from django_webhooks.moments import parse_moment
from django_webhooks.profiles import MeuPedido, Typedit
from django_webhooks.transport import Reason

# More subscriptions than these are left to a subquery.
MAX_LITERAL_IDS = 100


def delivery_statuses() -> dict[str, str]:
    """The stored status for each name that a profile may give it."""
    configured = [profile.exhausted_state for profile in conf.profiles.values()]
    exhausted = [Typedit.exhausted_state, MeuPedido.exhausted_state, *configured]
    return {**dict.fromkeys(exhausted, Status.FAILED), **{name: name for name in Status.values}}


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


class WordField(forms.CharField):
    words: Sequence[str]

    def clean(self, value: Any) -> str:
        word = str(super().clean(value)).lower()
        if word and word not in self.words:
            raise ValidationError(_("Choose one of: %s.") % ", ".join(self.words))
        return word


class OutcomeField(WordField):
    words = ("succeeded", "failed")


class ExpandField(WordField):
    words = ("data",)


class StateField(WordField):
    words = State.values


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


def _type_name(text: str) -> str:
    # A type that is no longer declared may still have events.
    declared = registry.find(text)
    return declared.name if declared else text


def _reference(path: str) -> Any:
    return CharFilter(path, method="about", help_text="The id of what the event is about.")


def _search() -> Any:
    help_text = "An id of the event, the delivery or the object, or words of its `subject`."
    return CharFilter(method="matching", max_length=300, help_text=help_text)


class Filters(FilterSet):  # type: ignore[misc]
    def __init__(self, actor: Actor, values: Mapping[str, Any], rows: QuerySet[Any]) -> None:
        super().__init__(values, rows)
        self.actor = actor


class ResendFilters(Filters):
    subscription = _subscription()


class TenantFilters(Filters):
    tenant = CharFilter(method="of_tenant", strip=False, help_text="A tenant's key.")

    def of_tenant(self, rows: Any, name: str, key: str) -> Any:
        tenant = with_key(self.actor.tenants(), key)
        if tenant is None:
            return rows.none()
        # The search, which comes later, then looks at this tenant's events alone.
        self.actor = self.actor.only(tenant)
        return rows.filter(tenant=tenant)


class SubscriptionFilters(TenantFilters):
    external_id = CharFilter(help_text="The id that it was given when it was made.")
    state = _filter(StateField, method="in_state", help_text="A subscription's `state`.")

    def in_state(self, rows: Any, name: str, state: str) -> Any:
        return rows.filter(pk__in=Endpoint.objects.in_state(State(state)).values("pk"))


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
        return rows.filter(**{path: _type_name(name)})

    def about(self, rows: Any, path: str, reference: str) -> Any:
        return rows.filter(**{path: reference.lower()})


class EventFilters(TimelineFilters):
    type = _type("type")
    reference = _reference("reference")
    search = _search()

    def matching(self, rows: Any, name: str, term: str) -> Any:
        return search.events(rows, term, self.actor.tenant_ids())


class ExpandableEventFilters(EventFilters):
    expand = _filter(ExpandField, method="unchanged", help_text="`data` adds each event's data.")

    def unchanged(self, rows: Any, name: str, value: str) -> Any:
        """The view reads the data, once it knows how many events fit in the page."""
        return rows


class DeliveryFilters(TimelineFilters):
    status = _filter(
        StatusField, method="with_status", help_text="A status, as any profile names it."
    )
    subscription = _subscription(method="of_subscription")
    profile = CharFilter(method="in_profiles", help_text="Names of profiles, joined by commas.")
    event = UUIDFilter(help_text="An event's id.")
    type = _type("event__type")
    reference = _reference("event__reference")
    resend = _id("A bulk resend's id.", method="of_resend")
    search = _search()

    def matching(self, rows: Any, name: str, term: str) -> Any:
        visible = self.actor.events_of_deliveries()
        return search.deliveries(rows, term, visible, self.actor.tenant_ids())

    def with_status(self, rows: Any, name: str, status: str) -> Any:
        return deliveries.with_status(rows, status)

    def of_subscription(self, rows: Any, name: str, pk: int) -> Any:
        chosen = self.actor.subscriptions("view_delivery").filter(pk=pk).first()
        # Naming the tenant lets the other filters use their indexes.
        return rows.filter(subscription=chosen, tenant=chosen.tenant_id) if chosen else rows.none()

    def in_profiles(self, rows: Any, name: str, text: str) -> Any:
        profiles = [profile.strip() for profile in text.split(",")]
        own = self.actor.subscriptions("view_delivery").filter(profile__in=profiles)
        # With literal ids, the planner knows whether they hold few deliveries or most of them.
        ids = list(own.values_list("pk", flat=True)[: MAX_LITERAL_IDS + 1])
        return rows.filter(subscription__in=own if len(ids) > MAX_LITERAL_IDS else ids)

    def of_type(self, rows: Any, path: str, name: str) -> Any:
        events = self.actor.events_of_deliveries().filter(type=_type_name(name))
        return rows.filter(event__in=events)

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
