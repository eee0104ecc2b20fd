from collections.abc import Mapping
from datetime import UTC, datetime
from functools import reduce
from operator import or_
from typing import Any, NamedTuple, Self

from django.db import models
from django.db.models import Case, Q, When
from django.utils.translation import gettext_lazy as _

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.models import clock
from django_webhooks.models.base import UNCHECKED, SparseIndex, TimelineQuerySet
from django_webhooks.models.event import Event
from django_webhooks.models.subscription import Mode, Subscription
from django_webhooks.models.tenant import Tenant, original_key
from django_webhooks.profiles import Message

# The due time of what a person asked for by hand. It goes before any backlog, and goes even while
# the endpoint is paused or disabled.
AT_ONCE = datetime(2000, 1, 1, tzinfo=UTC)


class Status(models.TextChoices):
    PENDING = "pending", _("Pending")
    DELIVERED = "delivered", _("Delivered")
    FAILED = "failed", _("Failed")
    CLEARED = "cleared", _("Cleared from the queue")
    POLLING = "polling", _("Polling only")


class Offer(models.IntegerChoices):
    """Whether polling offers a delivery. Null once there is nothing left to offer."""

    STANDBY = 1  # only while the subscription is not in WEBHOOK mode, or its endpoint is stopped
    OPEN = 2


def _offer_if_any(offer: Offer) -> Case:
    return Case(When(offer__isnull=False, then=offer.value), default=None)


class DeliveryQuerySet(TimelineQuerySet["Delivery"]):
    """The methods that write expect the caller to hold `Endpoint.objects.lock`."""

    timeline = "uuid"

    def queued(self) -> Self:
        return self.filter(due_at__isnull=False)

    def reached(self) -> Self:
        """What the consumer has, by push or by polling."""
        return self.filter(Q(delivered_at__isnull=False) | Q(acknowledged_at__isnull=False))

    def unreached(self) -> Self:
        return self.filter(delivered_at=None, acknowledged_at=None, is_test=False)

    def dequeue(self, status: Status) -> int:
        """Takes deliveries off the push queue, and leaves them to polling."""
        return self.queued().update(status=status, due_at=None, offer=_offer_if_any(Offer.OPEN))

    def requeue(self, mode: str, due_at: datetime) -> int:
        """Starts a new round of attempts."""
        offer = _offer_if_any(Offer.STANDBY if mode == Mode.WEBHOOK else Offer.OPEN)
        return self.update(status=Status.PENDING, due_at=due_at, failures=0, offer=offer)


class Delivery(models.Model):
    """One event on its way to one subscription. The rows with a due time are the push queue."""

    uuid = models.UUIDField(_("delivery id"), unique=True, default=clock.new_id, editable=False)
    event = models.ForeignKey(
        Event, related_name="deliveries", verbose_name=_("event"), **UNCHECKED
    )
    subscription = models.ForeignKey(
        Subscription, related_name="deliveries", verbose_name=_("subscription"), **UNCHECKED
    )
    tenant = models.ForeignKey(Tenant, related_name="+", verbose_name=_("tenant"), **UNCHECKED)
    is_test = models.BooleanField(_("test"), default=False)
    # Which of the event's payloads it carries, if the event has several.
    version = models.CharField(max_length=40, null=True, blank=True)  # noqa: DJ001

    status = models.CharField(_("status"), max_length=9, choices=Status, default=Status.PENDING)
    due_at = clock.InstantField(null=True, blank=True)
    offer = models.PositiveSmallIntegerField(choices=Offer, null=True, blank=True)
    # Since it was last queued: its place in the profile's retry table.
    failures = models.PositiveSmallIntegerField(default=0)
    attempt_count = models.PositiveIntegerField(_("attempts"), default=0)

    created_at = clock.InstantField(_("created at"), default=clock.now)
    last_attempt_at = clock.InstantField(_("last attempt"), null=True, blank=True)
    delivered_at = clock.InstantField(_("delivered at"), null=True, blank=True)
    acknowledged_at = clock.InstantField(_("acknowledged at"), null=True, blank=True)

    objects = DeliveryQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ("view",)
        permissions = [("resend_delivery", "Can resend delivery")]
        indexes = [
            SparseIndex(
                fields=["subscription", "due_at", "id"],
                name="webhooks_delivery_queue",
                only=Q(due_at__isnull=False),
            ),
            # Only a query that repeats the second condition, which always holds, can use it.
            # PostgreSQL would read one subscription's queue through everyone's backlog.
            SparseIndex(
                fields=["due_at", "subscription"],
                name="webhooks_delivery_due",
                only=Q(due_at__isnull=False, failures__gte=0),
            ),
            SparseIndex(
                fields=["subscription", "offer", "id"],
                name="webhooks_delivery_offer",
                only=Q(offer__isnull=False),
            ),
            models.Index(fields=["event", "subscription"], name="webhooks_delivery_event"),
            models.Index(fields=["subscription", "uuid"], name="webhooks_delivery_subscription"),
            models.Index(fields=["tenant", "uuid"], name="webhooks_delivery_tenant"),
            # Delivered rows are the majority, and the tenant's index finds them as quickly.
            SparseIndex(
                fields=["status", "tenant", "uuid"],
                name="webhooks_delivery_undelivered",
                only=reduce(or_, [Q(status=s) for s in Status.values if s != Status.DELIVERED]),
            ),
            SparseIndex(
                fields=["status", "uuid"], name="webhooks_delivery_failed", only=Q(status="failed")
            ),
        ]
        verbose_name = _("delivery")
        verbose_name_plural = _("deliveries")

    def __str__(self) -> str:
        return str(self.uuid)

    @property
    def state(self) -> str:
        """The status as the subscription's profile names it. A failed test is no lost event."""
        is_exhausted = self.status == Status.FAILED and not self.is_test
        if is_exhausted and self.subscription.profile in conf.profiles:
            return str(self.subscription.get_profile().exhausted_state)
        return self.status

    @property
    def next_attempt_at(self) -> datetime | None:
        """None when no attempt is coming unless someone acts."""
        if self.due_at == AT_ONCE:
            return clock.now()
        endpoint = self.subscription.endpoint
        if self.due_at is None or endpoint.is_stopped:
            return None
        due_at: datetime = self.due_at
        return max(due_at, endpoint.resume_at or due_at)

    @property
    def message(self) -> Message:
        """What a profile makes the body and headers from."""
        subscription, data = self.subscription, self.event.payload_for(self.version)
        tenant_key = original_key(subscription.tenant.key)
        to = Addressee(subscription.pk, subscription.metadata, tenant_key)
        return message_of(str(self.event_id), str(self.uuid), self.event.type, data, to)


class Addressee(NamedTuple):
    subscription_id: int
    metadata: Mapping[str, Any]
    tenant_key: str


def message_of(event_id: str, delivery_id: str, type_: str, data: str, to: Addressee) -> Message:
    declared = registry.declarations.get(type_)
    own = event_id, delivery_id, type_, clock.seconds_of(event_id), data.encode()
    return Message._make(own + to + (declared.label if declared else "",))
