"""Whether a subscription takes an event, and in which version. New and stored events share this."""

import json
from collections.abc import Iterable, Mapping
from datetime import datetime
from enum import StrEnum
from functools import lru_cache
from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef, Q

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.events import matching, versions
from django_webhooks.models import Delivery, Event, Status, Subscription, clock
from django_webhooks.models.base import TimelineQuerySet
from django_webhooks.models.delivery import Offer
from django_webhooks.models.event import EVERY_VERSION, NO_VERSION
from django_webhooks.models.subscription import Mode
from django_webhooks.queue import outbox
from django_webhooks.queue.outbox import Interest, Subscriber
from django_webhooks.registry import Declaration

# How a delivery starts out, in each mode.
_START: dict[str, tuple[Status, Offer]] = {
    Mode.WEBHOOK: (Status.PENDING, Offer.STANDBY),
    Mode.BOTH: (Status.PENDING, Offer.OPEN),
    Mode.POLLING: (Status.POLLING, Offer.OPEN),
}


class Refusal(StrEnum):
    """Why a subscription does not take an event."""

    PROFILE = "profile"
    TYPE = "type"
    VERSION = "version"
    FILTER = "filter"


class Verdict(NamedTuple):
    refusal: Refusal | None
    # The one that the subscription takes of this type, if the type has versions.
    version: str | None


class Payloads:
    """An event's data in each version that it has. None is parsed before a filter asks."""

    def __init__(self, event: Event, others: Mapping[str, str]) -> None:
        self._event = event
        self._others = others
        self._parsed: dict[str | None, Any] = {}

    def has(self, type_: Declaration, version: str | None) -> bool:
        own = self._event.version
        if version is None or version in self._others or own in (version, EVERY_VERSION):
            return True
        # A type's oldest version is the shape that it had before it gained any.
        return own == NO_VERSION and version == versions.taken(type_, None)

    def data(self, version: str | None) -> Any:
        if version not in self._parsed:
            payload = self._others.get(version or "") or self._event.payload
            self._parsed[version] = matching.parse(payload)
        return self._parsed[version]


def judge(interest: Interest, type_: Declaration, payloads: Payloads) -> Verdict:
    version = None
    if type_.versions:
        version = versions.taken(type_, json.loads(interest.pinned_versions or "{}"))
    if not type_.fits(interest.profile, interest.accepts_any_data):
        return Verdict(Refusal.PROFILE, version)
    if not _chose(interest.events, type_.name):
        return Verdict(Refusal.TYPE, version)
    if not payloads.has(type_, version):
        return Verdict(Refusal.VERSION, version)
    if interest.filter and not matching.compiled(interest.filter, type_, version)(
        payloads.data(version)
    ):
        return Verdict(Refusal.FILTER, version)
    return Verdict(None, version)


def subscriber(interest: Interest, event: Event, version: str | None) -> Subscriber:
    """How its delivery of the event starts out. Only one of `other_payloads` needs naming."""
    status, offer = _START[interest.mode]
    profile = conf.profiles.get(interest.profile)
    is_polled = profile is None or profile.polling
    is_other = event.other_payloads is not None and version != event.version
    return Subscriber(
        interest.id, status, offer if is_polled else None, version if is_other else None
    )


@lru_cache(maxsize=4096)
def _chose(patterns: str, name: str) -> bool:
    return registry.matches(name, json.loads(patterns))


class Taker:
    """A subscription as it is now, for events that are stored already."""

    def __init__(self, subscription: Subscription, *, choosy: bool = True) -> None:
        """If not `choosy`, it takes whatever its profile carries in its version."""
        self._interest = Interest.of(subscription)
        if not choosy:
            self._interest = self._interest._replace(events='["*"]', filter=None)

    @property
    def type_names(self) -> list[str]:
        own = self._interest
        carried = registry.names_fitting(own.profile, own.accepts_any_data)
        return [name for name in carried if _chose(own.events, name)]

    def judge(self, event: Event) -> Verdict:
        type_ = registry.declarations.get(event.type)
        if type_ is None:
            return Verdict(Refusal.PROFILE, None)
        return judge(self._interest, type_, Payloads(event, event.other_versions))

    def send(self, events: Iterable[Event], due_at: datetime) -> int:
        """Adds a delivery for each that it takes and has none for, and returns how many.

        The caller holds the subscription's lock.
        """
        owed = []
        for event in events:
            verdict = self.judge(event)
            if verdict.refusal is None and event.tenant_id == self._interest.tenant_id:
                owed.append((event, subscriber(self._interest, event, verdict.version)))
        return outbox.add_deliveries(self._interest.id, owed, due_at)


def horizon() -> datetime:
    """An older event may have had deliveries that are purged, so it is not sent anew."""
    return clock.now() - conf.retention


def candidates(subscription: Subscription) -> TimelineQuerySet[Event]:
    """The stored events of its types that it has no delivery for. Each is still to be judged."""
    # A test event was made for one subscription, and is no news to another.
    own_or_test = Q(subscription=subscription.pk) | Q(is_test=True)
    settled = Delivery.objects.filter(own_or_test, event=OuterRef("pk"))
    names = Taker(subscription).type_names
    events = Event.objects.filter(tenant=subscription.tenant_id, type__in=names)
    return events.since(horizon()).filter(~Exists(settled))
