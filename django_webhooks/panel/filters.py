"""The menus of filters. Choices come from the actor's subscriptions, never from a busy table."""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import Any

from django.utils.formats import date_format
from django.utils.text import Truncator
from django.utils.translation import gettext_lazy as _

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.models import Mode, State, Status, Subscription, clock
from django_webhooks.panel.lists import Filter
from django_webhooks.panel.pages import name_tenants, parse_key

MAX_CHOICES = 100
PERIODS = {
    "hour": (_("Last hour"), timedelta(hours=1)),
    "day": (_("Last 24 hours"), timedelta(days=1)),
    "week": (_("Last 7 days"), timedelta(days=7)),
    "month": (_("Last 30 days"), timedelta(days=30)),
}


class HealthFilter(Filter):
    name, title = "health", _("Health")

    def choices(self) -> Mapping[str, Any]:
        profiles = self.usage.profiles.values()
        disables = any(it.disable_after or it.disable_after_failures for it in profiles)
        return {it.value: it.label for it in State if disables or it != State.DISABLED}

    def parameters(self) -> dict[str, str]:
        return {"state": self.value}


class StatusFilter(Filter):
    """Also takes a profile's own name for `failed`, such as `indelivered`."""

    name, title = "status", _("Status")

    def choices(self) -> Mapping[str, Any]:
        states = {profile.exhausted_state for profile in self.usage.profiles.values()}
        failed = {it: f"{Status.FAILED.label} ({it})" for it in sorted(states - {Status.FAILED})}
        if len(states) != 1 or not failed:
            failed = {Status.FAILED.value: str(Status.FAILED.label), **failed}
        elif self.value == Status.FAILED:  # Both names mean the same rows, so one tab serves.
            failed = dict.fromkeys([self.value], *failed.values())
        others = [Status.PENDING, Status.DELIVERED, Status.CLEARED]
        if Mode.POLLING in self.usage.modes:
            others.append(Status.POLLING)
        return {**failed, **{status.value: status.label for status in others}}

    def parameters(self) -> dict[str, str]:
        if self.value in Status.values:
            return {"status": self.value}
        profiles = [name for name, it in conf.profiles.items() if it.exhausted_state == self.value]
        return {"status": self.value, "profile": ",".join(profiles)}


class TypeFilter(Filter):
    name, title = "type", _("Event type")

    def choices(self) -> Mapping[str, Any]:
        types = [it for name in self.usage.profiles for it in registry.carried_by(name)]
        return {type_.name: type_.label or type_.name for type_ in types}


class OfferedTypeFilter(TypeFilter):
    def choices(self) -> Mapping[str, Any]:
        return {type_.name: type_.label or type_.name for type_ in self.actor.event_types()}


class SubscriptionFilter(Filter):
    name, title = "subscription", _("Subscription")

    def choices(self) -> Mapping[str, Any]:
        newest = self.actor.subscriptions("view_delivery").order_by("-pk")[:MAX_CHOICES]
        rows = [*newest.only("description", "masked_url", "tenant"), *self.chosen()]
        if name_tenants(self.actor, rows):
            return {str(row.pk): f"{Truncator(row).chars(60)} ({row.tenant})" for row in rows}
        return {str(row.pk): Truncator(row).chars(60) for row in rows}

    def chosen(self) -> list[Subscription]:
        pk = parse_key(Subscription, self.value)
        return list(self.actor.subscriptions("view_delivery").filter(pk=pk)) if pk else []


class ResendFilter(Filter):
    """It has no menu: a job's progress links to it."""

    name, title = "resend", _("Bulk resend")

    def choices(self) -> Mapping[str, Any]:
        return {self.value: f"#{self.value}"} if self.value else {}


class TimeFilter(Filter):
    """A recent period, or one day as `2027-01-31`."""

    name, title = "time", _("Period")

    @property
    def day(self) -> date | None:
        try:
            day = date.fromisoformat(self.value)
        except ValueError:
            return None
        return day if 1970 < day.year < 9000 else None

    def choices(self) -> Mapping[str, Any]:
        days = {self.value: date_format(self.day, "SHORT_DATE_FORMAT")} if self.day else {}
        return {**{name: label for name, (label, _length) in PERIODS.items()}, **days}

    def parameters(self) -> dict[str, str]:
        if self.value in PERIODS:
            return {"since": (clock.now() - PERIODS[self.value][1]).isoformat()}
        day = self.day.isoformat() if self.day else self.value
        return {"since": day, "until": day}
