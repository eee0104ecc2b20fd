from dataclasses import dataclass
from datetime import timedelta
from typing import Self, TypedDict

from django.db import models
from django.db.models import Count, Exists, OuterRef, Q, Value
from django.utils.translation import gettext_lazy as _

from django_webhooks.conf import conf
from django_webhooks.models import clock, database
from django_webhooks.models.base import UNCHECKED, PrimaryQuerySet
from django_webhooks.models.delivery import REACHED, Delivery, DeliveryQuerySet, Status
from django_webhooks.models.endpoint import Endpoint
from django_webhooks.models.subscription import Subscription

# From an answer until a worker has surely recorded it.
RECORDING_SECONDS = 5


class Lacking(TypedDict):
    """The events of one type that were not stored in the version that a subscription takes."""

    type: str
    version: str
    count: int
    # The ids of the first few.
    events: list[str]


@dataclass(frozen=True)
class Progress:
    """What has become of a bulk resend's deliveries."""

    # By push or by polling.
    arrived: int
    # They used up their attempts again, or were taken off the queue.
    failed: int
    waiting: int
    # What waits is held by a paused or disabled URL.
    stopped: bool
    # Of `failed`: those that were taken off the queue.
    cleared: int = 0
    # The queue was cleared a moment ago, so those that were in flight may yet arrive.
    settling: bool = False
    # A backfill has more of the log to go through.
    searching: bool = False

    @property
    def done(self) -> bool:
        return not self.waiting and not self.searching


class BulkResendQuerySet(PrimaryQuerySet["BulkResend"]):
    def unfinished_backfills(self) -> Self:
        return self.filter(is_backfill=True, finished_at=None)

    def running(self) -> Self:
        """Those that have something left to queue, or to send."""
        queued = ResendItem.objects.filter(
            resend=OuterRef("pk"),
            delivery__subscription=OuterRef("subscription"),
            delivery__due_at__isnull=False,
        )
        return self.filter(Q(finished_at=None) | Exists(queued), cleared_at=None)


class BulkResend(models.Model):
    """A request to send what is missing, or past events, and how much of it has been queued."""

    subscription = models.ForeignKey(Subscription, models.CASCADE, related_name="bulk_resends")
    since = clock.InstantField(_("since"), null=True, blank=True)
    until = clock.InstantField(_("until"))
    total = models.PositiveIntegerField(_("total"), default=0)
    queued = models.PositiveIntegerField(_("queued"), default=0)
    # The id of the last delivery queued.
    position = models.BigIntegerField(default=0)
    created_at = clock.InstantField(_("created at"), default=clock.now)
    # When the queueing ended. For the outcome, see `progress`.
    finished_at = clock.InstantField(_("finished at"), null=True, blank=True)
    # When clearing the queue cut it short.
    cleared_at = clock.InstantField(null=True, blank=True)

    is_backfill = models.BooleanField(default=False, db_default=False)
    # The rest is a backfill's. It has gone through the events up to this id.
    event_position = models.UUIDField(null=True, blank=True)
    # Where its first count stopped, if that ran out of time. `total` then grows as it goes.
    counted_to = models.UUIDField(null=True, blank=True)
    # A list of `Lacking`. Null only in rows that an earlier release stored.
    lacking = models.JSONField(default=list, null=True, blank=True)
    window = models.PositiveIntegerField(default=0, db_default=0)
    fed_at = clock.InstantField(null=True, blank=True)

    objects = BulkResendQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.queued}/{self.total}"

    @property
    def is_total_final(self) -> bool:
        return self.counted_to is None or self.finished_at is not None

    def add(self, deliveries: DeliveryQuerySet) -> int:
        """Makes these the job's deliveries, without loading them. Returns how many."""
        db = database.connection()
        select = deliveries.values_list(Value(self.pk), "pk").query.get_compiler(db.alias)
        sql, params = select.as_sql()
        with db.cursor() as cursor:
            cursor.execute(
                f"INSERT INTO django_webhooks_resenditem (resend_id, delivery_id) {sql}", params
            )
            return int(cursor.rowcount)

    def deliveries(self) -> DeliveryQuerySet:
        return Delivery.objects.filter(pk__in=self.items.values("delivery"))

    def outcomes(self) -> dict[str, Q]:
        """Which of its deliveries each count of `Progress` stands for."""
        coming = Q(due_at__isnull=False)
        cleared = Q(status=Status.CLEARED)
        if self.is_backfill:
            coming |= Q(status=Status.POLLING)
        elif not self.finished_at:
            coming |= Q(pk__gt=self.position)
        elif self.cleared_at and self.queued < self.total:
            cleared |= Q(pk__gt=self.position)
        return {
            "arrived": REACHED,
            "failed": ~REACHED & ~coming,
            "cleared": ~REACHED & ~coming & cleared,
            "waiting": ~REACHED & coming,
        }

    def progress(self) -> Progress:
        counts = self.deliveries().aggregate(
            **{name: Count("pk", filter=rows) for name, rows in self.outcomes().items()}
        )
        if self.is_backfill:
            self._count_those_without_a_delivery(counts)
        searching = self.is_backfill and not self.finished_at
        held = (counts["waiting"] or searching) and self._is_stopped()
        settling = counts["cleared"] and self._was_just_cleared()
        return Progress(**counts, stopped=bool(held), settling=bool(settling), searching=searching)

    def _count_those_without_a_delivery(self, counts: dict[str, int]) -> None:
        if not self.finished_at:
            # Not from `queued`, since more may have been queued after this row was read.
            listed = counts["arrived"] + counts["failed"] + counts["waiting"]
            counts["waiting"] += max(self.total - listed, 0)
        else:
            counts["failed"] += self.total - self.queued
            counts["cleared"] += self.total - self.queued if self.cleared_at else 0

    def _is_stopped(self) -> bool:
        endpoint = Endpoint.objects.pushing().filter(pk=self.subscription_id).first()
        return bool(endpoint and endpoint.is_stopped)

    def _was_just_cleared(self) -> bool:
        profile = conf.profiles.get(self.subscription.profile)
        if not self.cleared_at or not profile:
            return False
        longest = profile.timeout + timedelta(seconds=RECORDING_SECONDS)
        return bool(clock.now() < self.cleared_at + longest)


class ResendItem(models.Model):
    """A delivery of a job. A resend's are fixed at its start, so what was counted is sent."""

    resend = models.ForeignKey(
        BulkResend, models.CASCADE, related_name="items", db_constraint=False, db_index=False
    )
    delivery = models.ForeignKey(Delivery, related_name="+", **UNCHECKED)

    objects = PrimaryQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        indexes = [models.Index(fields=["resend", "delivery"], name="webhooks_resenditem_resend")]

    def __str__(self) -> str:
        return f"{self.resend_id}: {self.delivery_id}"
