"""The log of events: what a tenant sees of it, what became of one, and sending one by hand."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from enum import StrEnum
from typing import NamedTuple

from django.core.exceptions import ValidationError
from django.db.models import OuterRef, Q, Subquery
from django.db.models.lookups import IsNull
from django.utils.translation import gettext as _

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.events import matching, wording
from django_webhooks.events.taking import Refusal, Taker, Verdict
from django_webhooks.models import AT_ONCE, Delivery, Event, Subscription, clock
from django_webhooks.subscriptions.locking import locked
from django_webhooks.subscriptions.profiles import types_on_offer


class Cause(StrEnum):
    """Why a subscription has no delivery of an event."""

    NEWER = "newer"
    PROFILE = Refusal.PROFILE.value
    TYPE = Refusal.TYPE.value
    VERSION = Refusal.VERSION.value
    FILTER = Refusal.FILTER.value
    TEST = "test"
    CHANGED = "changed"
    PURGED = "purged"


class Why(NamedTuple):
    cause: Cause
    explanation: str


class Fate(NamedTuple):
    """What became of an event at one subscription."""

    subscription: Subscription
    delivery: Delivery | None
    # Empty if it has a delivery.
    reasons: Sequence[Why] = ()
    can_be_sent: bool = False
    # Sending it would go against the subscription's choice of types, or its filter.
    is_unwanted: bool = False


class Sent(NamedTuple):
    delivery: Delivery
    created: bool


def seen_by(tenant_ids: Collection[int]) -> Q:
    """The events of these tenants, each of which sees only the types on offer to it.

    A type that is not declared, as a test's or a renamed one, is seen where it was delivered.
    """
    groups = defaultdict(list)
    for tenant_id, names in types_on_offer(tenant_ids).items():
        groups[names].append(tenant_id)
    # Unlike EXISTS, this is never planned as a read of all deliveries.
    any_delivery = Delivery.objects.filter(event=OuterRef("pk")).values("subscription")[:1]
    undeclared = ~Q(type__in=sorted(registry.declarations))
    seen = undeclared & Q(IsNull(Subquery(any_delivery), False))
    for names, ids in groups.items():
        offered = Q(type__in=sorted(names))
        seen = (offered if len(groups) == 1 else offered & Q(tenant__in=ids)) | seen
    # Literal ids let the database walk one tenant's index in order.
    return Q(tenant__in=list(tenant_ids)) & seen


def is_test(event: Event) -> bool:
    return any(event.deliveries.values_list("is_test", flat=True)[:1])


def fates(event: Event, subscriptions: Sequence[Subscription]) -> list[Fate]:
    """For these subscriptions of its tenant. Reasons go by their settings as they are now."""
    deliveries = {delivery.subscription_id: delivery for delivery in event.deliveries.all()}
    was_a_test = any(delivery.is_test for delivery in deliveries.values())
    found = []
    for subscription in subscriptions:
        if delivery := deliveries.get(subscription.pk):
            delivery.subscription = subscription
            found.append(Fate(subscription, delivery))
        elif was_a_test:
            found.append(Fate(subscription, None, [_only_a_test()]))
        else:
            found.append(_undelivered(event, subscription))
    return found


def send(event: Event, subscription: Subscription) -> Sent:
    """Gives the subscription a delivery of the event, unless it has one.

    It is asked for by name, so the subscription's types and filter are set aside. Like a resend,
    it goes ahead of any backlog, even to a paused or disabled URL.
    """
    if event.tenant_id != subscription.tenant_id:
        raise ValidationError(_("This event belongs to another tenant."), code="tenant")
    own = event.deliveries.filter(subscription=subscription)
    with locked(subscription):
        if delivery := own.first():
            return Sent(delivery, created=False)
        if is_test(event):
            raise ValidationError(_only_a_test().explanation, code=Cause.TEST.value)
        taker = Taker(subscription, choosy=False)
        verdict = taker.judge(event)
        if verdict.refusal:
            why = _refused(event, subscription, verdict)
            raise ValidationError(why.explanation, code=why.cause.value)
        created = bool(taker.send([event], AT_ONCE))
        if delivery := own.first():
            return Sent(delivery, created)
    message = _("This event is being stored or purged right now. Reload, and try again.")
    raise ValidationError(message, code="busy")


def _undelivered(event: Event, subscription: Subscription) -> Fate:
    verdict = Taker(subscription).judge(event)
    forced = Taker(subscription, choosy=False).judge(event)
    reasons = []
    if subscription.created_at > event.created_at:
        reasons.append(Why(Cause.NEWER, _("The subscription is newer than this event.")))
    if verdict.refusal:
        reasons.append(_refused(event, subscription, verdict))
    if forced.refusal and forced.refusal != verdict.refusal:
        reasons.append(_refused(event, subscription, forced))
    return Fate(
        subscription,
        None,
        reasons or [_not_taken_then(event)],
        can_be_sent=forced.refusal is None,
        is_unwanted=verdict.refusal is not None,
    )


def _refused(event: Event, subscription: Subscription, verdict: Verdict) -> Why:
    if verdict.refusal is Refusal.PROFILE:
        return Why(Cause.PROFILE, _("Its profile does not carry this event type."))
    if verdict.refusal is Refusal.TYPE:
        return Why(Cause.TYPE, _("This event type is not among those that it chose."))
    if verdict.refusal is Refusal.VERSION:
        message = _("It takes payload version %s, and this event was not stored in that version.")
        return Why(Cause.VERSION, message % verdict.version)
    data = matching.parse(event.payload_for(verdict.version))
    type_ = registry.declarations[event.type]
    condition = matching.failing(subscription.filter, data, type_, verdict.version)
    assert condition
    message = _("The event does not meet this condition of its filter: %s.")
    return Why(Cause.FILTER, message % wording.describe(condition))


def _only_a_test() -> Why:
    return Why(Cause.TEST, _("A test event goes only to the subscription that it was made for."))


def _not_taken_then(event: Event) -> Why:
    limits = [limit for limit in (conf.retention, conf.undelivered_retention) if limit is not None]
    if event.created_at < clock.now() - min(limits):
        return Why(Cause.PURGED, _("If it had a delivery, that is too old to be still kept."))
    message = _("It would take this event now, but its settings were different at the time.")
    return Why(Cause.CHANGED, message)
