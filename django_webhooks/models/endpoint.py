import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple, Self

from django.db import models
from django.db.models.expressions import RawSQL
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet, SparseIndex
from django_webhooks.models.subscription import Mode, Subscription

ACTIVITY_HOURS = 48
# The `leased_until` of an endpoint that any worker may claim.
UNLEASED = clock.LONG_AGO


class State(models.TextChoices):
    HEALTHY = "healthy", _("Healthy")
    UNCONFIRMED = "unconfirmed", _("Not confirmed yet")
    FAILING = "failing", _("Failing")
    PAUSED = "paused", _("Paused")
    DISABLED = "disabled", pgettext_lazy("subscription", "Disabled")


# Sending stops while one of these columns is set. The first that is set names the state.
STOPPED_BY = {State.DISABLED: "disabled_at", State.PAUSED: "paused_at"}

# For raw queries: each endpoint as `p`, with its subscription as `s`.
WITH_SUBSCRIPTION_SQL = (
    "django_webhooks_endpoint p JOIN django_webhooks_subscription s ON s.id = p.subscription_id"
)
# Whether its queue may be sent: it pushes, and is neither paused nor disabled.
SENDABLE_SQL = " AND ".join(
    [f"s.mode <> '{Mode.POLLING}'", *(f"p.{column} IS NULL" for column in STOPPED_BY.values())]
)


class DisabledReason(models.TextChoices):
    FAILURES = "failures", _("Too many attempts in a row failed")
    OUTAGE = "outage", _("Every attempt failed for too long")
    GONE = "gone", _("The server answered that this URL no longer exists")


class Hour(NamedTuple):
    start: datetime
    successes: int
    failures: int


class EndpointQuerySet(PrimaryQuerySet["Endpoint"]):
    def pushing(self) -> Self:
        return self.exclude(subscription__mode=Mode.POLLING)

    def sendable(self) -> Self:
        ids = f"SELECT s.id FROM {WITH_SUBSCRIPTION_SQL} WHERE {SENDABLE_SQL}"
        return self.filter(pk__in=RawSQL(ids, ()))

    def in_state(self, state: State) -> Self:
        """Those that push and whose `state` is this one."""
        rest = self.pushing()
        for stopped, column in STOPPED_BY.items():
            if state == stopped:
                return rest.exclude(**{column: None})
            rest = rest.filter(**{column: None})
        if state == State.FAILING:
            return rest.exclude(failure_count=0)
        return rest.filter(failure_count=0, confirmed=state == State.HEALTHY)

    def lock(self, subscription_ids: Iterable[int]) -> list["Endpoint"]:
        """Take this before changing a subscription or its stored deliveries.

        Workers skip a locked endpoint, so a long change holds up no other subscription.
        """
        return list(self.filter(pk__in=subscription_ids).order_by("pk").select_for_update())


class Endpoint(models.Model):
    """A subscription's lease and health: the part that workers write and `emit` never touches."""

    subscription = models.OneToOneField(
        Subscription, models.CASCADE, primary_key=True, related_name="endpoint"
    )
    # Raised by every change, which tells the worker to read the subscription again.
    revision = models.PositiveIntegerField(default=0)
    # The lease lasts for as long as this worker has a row, and in any case until `leased_until`.
    worker = models.CharField(max_length=32, blank=True)
    leased_until = clock.InstantField(default=clock.now)

    paused_at = clock.InstantField(null=True, blank=True)
    disabled_at = clock.InstantField(null=True, blank=True)
    disabled_reason = models.CharField(max_length=10, choices=DisabledReason, blank=True)
    # The whole queue waits: the receiver asked for it, or an ordered delivery awaits its retry.
    resume_at = clock.InstantField(null=True, blank=True)

    failure_count = models.PositiveIntegerField(default=0)
    failing_since = clock.InstantField(null=True, blank=True)
    # The part of those failures, and of that time, that does not count towards disabling.
    excused_failures = models.PositiveIntegerField(default=0, db_default=0)
    excused_seconds = models.FloatField(default=0, db_default=0)
    # Something has succeeded since the URL was saved or reactivated.
    confirmed = models.BooleanField(default=False, db_default=False)
    # What the owner was last told, until a success ends the incident.
    incident = models.CharField(max_length=10, blank=True)
    last_success_at = clock.InstantField(null=True, blank=True)
    last_failure_at = clock.InstantField(null=True, blank=True)
    last_failure_reason = models.CharField(max_length=24, blank=True)
    last_failure_status = models.PositiveSmallIntegerField(null=True, blank=True)
    last_duration_ms = models.PositiveIntegerField(null=True, blank=True)
    # {hour since the epoch: [successes, failures]}, so that no page has to count attempts.
    tally = models.TextField(default="{}")
    # The latest hour is counted apart, so that an attempt does not write the whole tally again.
    hour = models.IntegerField(default=0, db_default=0)
    hour_successes = models.IntegerField(default=0, db_default=0)
    hour_failures = models.IntegerField(default=0, db_default=0)

    objects = EndpointQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        indexes = [
            SparseIndex(
                fields=["resume_at"],
                name="webhooks_endpoint_resume",
                only=models.Q(resume_at__isnull=False),
            )
        ]

    def __str__(self) -> str:
        return f"#{self.pk}"

    @property
    def state(self) -> State:
        for stopped, column in STOPPED_BY.items():
            if getattr(self, column):
                return stopped
        if self.failure_count:
            return State.FAILING
        return State.HEALTHY if self.confirmed else State.UNCONFIRMED

    @property
    def is_stopped(self) -> bool:
        return self.state in STOPPED_BY

    @property
    def holds_queue(self) -> bool:
        """Whether even what is due has to wait."""
        return self.is_stopped or bool(self.resume_at and self.resume_at > clock.now())

    @property
    def activity(self) -> list[Hour]:
        """Attempts in each of the last `ACTIVITY_HOURS` hours, oldest first."""
        whole = add_to_tally(self.tally, self.hour, self.hour_successes, self.hour_failures)
        tally = json.loads(whole)
        current = hour_of(clock.now())
        return [
            Hour(datetime.fromtimestamp(hour * 3600, UTC), *tally.get(str(hour), (0, 0)))
            for hour in range(current - ACTIVITY_HOURS + 1, current + 1)
        ]

    @property
    def success_rate(self) -> float | None:
        """The share of recent attempts that succeeded, if there were any."""
        hours = self.activity
        attempts = sum(hour.successes + hour.failures for hour in hours)
        return sum(hour.successes for hour in hours) / attempts if attempts else None

    def reset_health(self) -> None:
        """Forgets the failures. One that pushes is healthy again only after a success."""
        self.failure_count = 0
        self.failing_since = None
        self.confirmed = not self.subscription.pushes


def add_to_tally(tally: str, hour: int, successes: int, failures: int) -> str:
    """It also forgets the hours that no page will show again."""
    hours = json.loads(tally)
    earlier_successes, earlier_failures = hours.get(str(hour), (0, 0))
    hours[str(hour)] = [earlier_successes + successes, earlier_failures + failures]
    return json.dumps(
        {key: sums for key, sums in hours.items() if hour - int(key) < ACTIVITY_HOURS}
    )


def hour_of(moment: datetime) -> int:
    return int(moment.timestamp() // 3600)
