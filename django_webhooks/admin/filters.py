"""List filters. Their choices come from the user's own subscriptions, never from a busy table."""

from datetime import date, datetime, time, timedelta
from typing import Any

from django.contrib import admin
from django.contrib.admin.options import IncorrectLookupParameters
from django.http import HttpRequest
from django.utils.text import Truncator
from django.utils.timezone import make_aware
from django.utils.translation import gettext_lazy as _

from django_webhooks import registry
from django_webhooks.admin.base import scope_of
from django_webhooks.conf import conf
from django_webhooks.models import Endpoint, State, Status, clock
from django_webhooks.models.subscription import SubscriptionQuerySet

MAX_CHOICES = 100


def _id(text: str | None) -> int:
    """Zero, which no row has, for what is not an id."""
    return int(text) if text and text.isdecimal() and len(text) < 19 else 0


def subscription_choices(own: SubscriptionQuerySet, chosen: str | None) -> list[tuple[str, str]]:
    """The newest ones, and the chosen one wherever it stands."""
    rows = [*own.order_by("-pk")[:MAX_CHOICES], *own.filter(pk=_id(chosen))]
    return list({str(row.pk): Truncator(row).chars(60) for row in rows}.items())


def _profiles_in_use(request: HttpRequest) -> list[str]:
    used = set(scope_of(request).subscriptions().values_list("profile", flat=True).distinct())
    return [name for name in conf.profiles if name in used]


class Filter(admin.SimpleListFilter):
    def has_output(self) -> bool:
        # Django ignores the value of a filter that has no choices.
        return bool(self.value()) or super().has_output()

    def queryset(self, request: HttpRequest, queryset: Any) -> Any:
        value = self.value()
        if not value:
            return queryset
        if not value.isprintable():
            raise IncorrectLookupParameters
        return self.narrow(queryset, value)

    def narrow(self, queryset: Any, value: str) -> Any:
        raise NotImplementedError


class HealthFilter(Filter):
    title = _("health")
    parameter_name = "health"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return State.choices

    def narrow(self, queryset: Any, value: str) -> Any:
        if value not in State.values:
            raise IncorrectLookupParameters
        return queryset.filter(pk__in=Endpoint.objects.in_state(State(value)).values("pk"))


class StatusFilter(Filter):
    """Also takes a profile's own name for `failed`, such as `indelivered`."""

    title = _("status")
    parameter_name = "status"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        self.subscriptions = scope_of(request).subscriptions()
        states = dict.fromkeys(
            conf.profiles[name].exhausted_state for name in _profiles_in_use(request)
        )
        named = [(s, f"{Status.FAILED.label} ({s})") for s in states if s != Status.FAILED]
        every = [] if len(states) == len(named) == 1 else [(Status.FAILED, Status.FAILED.label)]
        return [*every, *named, *(pair for pair in Status.choices if pair[0] != Status.FAILED)]

    def narrow(self, queryset: Any, value: str) -> Any:
        if value in Status.values:
            return queryset.filter(status=value)
        profiles = [name for name, it in conf.profiles.items() if it.exhausted_state == value]
        if not profiles:
            raise IncorrectLookupParameters
        own = self.subscriptions.filter(profile__in=profiles)
        # With literal ids, the planner knows whether they hold few deliveries or most of them.
        ids = list(own.values_list("pk", flat=True)[: MAX_CHOICES + 1])
        chosen = own if len(ids) > MAX_CHOICES else ids
        return queryset.filter(status=Status.FAILED, subscription__in=chosen)


class TypeFilter(Filter):
    title = _("event type")
    parameter_name = "type"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        self.events = scope_of(request).events()
        types = [type_ for name in _profiles_in_use(request) for type_ in registry.carried_by(name)]
        return {type_.name: type_.label or type_.name for type_ in types}.items()

    def narrow(self, queryset: Any, value: str) -> Any:
        return queryset.filter(event__in=self.events.filter(type=value))


class SubscriptionFilter(Filter):
    title = _("subscription")
    parameter_name = "subscription"

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        self.subscriptions = scope_of(request).subscriptions()
        return subscription_choices(self.subscriptions, self.value())

    def narrow(self, queryset: Any, value: str) -> Any:
        if not (chosen := self.subscriptions.filter(pk=_id(value)).first()):
            return queryset.none()
        # Naming the tenant lets the other filters use their indexes.
        return queryset.filter(subscription=chosen, tenant=chosen.tenant_id)


class TimeFilter(Filter):
    """A recent period, or one day as `2027-01-31`."""

    title = _("period")
    parameter_name = "time"
    template = "admin/django_webhooks/parts/time_filter.html"
    periods = {
        "hour": (_("Last hour"), timedelta(hours=1)),
        "day": (_("Last 24 hours"), timedelta(days=1)),
        "week": (_("Last 7 days"), timedelta(days=7)),
        "month": (_("Last 30 days"), timedelta(days=30)),
    }

    def lookups(self, request: HttpRequest, model_admin: Any) -> Any:
        return [(name, label) for name, (label, _length) in self.periods.items()]

    def choices(self, changelist: Any) -> Any:
        self.other_params = {k: v for k, v in changelist.params.items() if k != self.parameter_name}
        self.day = "" if self.value() in self.periods else self.value() or ""
        return super().choices(changelist)

    def narrow(self, queryset: Any, value: str) -> Any:
        if value in self.periods:
            return queryset.since(clock.now() - self.periods[value][1])
        try:
            midnight = datetime.combine(date.fromisoformat(value), time())
            start, end = make_aware(midnight), make_aware(midnight + timedelta(days=1))
        except (ValueError, OverflowError):
            raise IncorrectLookupParameters from None
        return queryset.since(start).before(end)
