from collections.abc import Mapping
from datetime import datetime
from functools import reduce
from operator import or_
from typing import Any, Self

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.models import clock
from django_webhooks.models.base import UNCHECKED, SparseIndex, TimelineQuerySet
from django_webhooks.models.event import Event
from django_webhooks.models.subscription import Subscription
from django_webhooks.models.tenant import Tenant, original_key
from django_webhooks.profiles import Message

# The due time of what a person asked for by hand. It goes before any backlog, and goes even while
# the endpoint is paused or disabled.
AT_ONCE = clock.LONG_AGO
# The consumer has it, by push or by polling.
REACHED = Q(delivered_at__isnull=False) | Q(acknowledged_at__isnull=False)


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


class DeliveryQuerySet(TimelineQuerySet["Delivery"]):
    timeline = "uuid"

    def queued(self) -> Self:
        return self.filter(due_at__isnull=False)

    def reached(self) -> Self:
        return self.filter(REACHED)

    def unreached(self) -> Self:
        """Test events are left out, since nobody is owed them."""
        return self.filter(~REACHED, is_test=False)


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
            # Otherwise PostgreSQL reads one subscription's queue through everyone's backlog, which
            # with 10,000 subscriptions more than doubles the database's work.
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
        return message_of(
            event_id=str(self.event_id),
            delivery_id=str(self.uuid),
            type_=self.event.type,
            data=self.event.payload_for(self.version),
            subscription_id=self.subscription.pk,
            metadata=self.subscription.metadata,
            tenant_key=original_key(self.subscription.tenant.key),
        )


def message_of(
    *,
    event_id: str,
    delivery_id: str,
    type_: str,
    data: str,
    subscription_id: int,
    metadata: Mapping[str, Any],
    tenant_key: str,
) -> Message:
    declared = registry.declarations.get(type_)
    return Message(
        event_id=event_id,
        delivery_id=delivery_id,
        type=type_,
        created_at=clock.seconds_of(event_id),
        data=data.encode(),
        subscription_id=subscription_id,
        metadata=metadata,
        tenant=tenant_key,
        label=declared.label if declared else "",
    )
