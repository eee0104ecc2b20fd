import json
from collections.abc import Iterable
from datetime import UTC, datetime
from typing import NamedTuple

from django.db import models
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet
from django_webhooks.models.subscription import Subscription

ACTIVITY_HOURS = 48


class State(models.TextChoices):
    HEALTHY = "healthy", _("Healthy")
    FAILING = "failing", _("Failing")
    PAUSED = "paused", _("Paused")
    DISABLED = "disabled", pgettext_lazy("subscription", "Disabled")


class DisabledReason(models.TextChoices):
    FAILURES = "failures", _("Too many attempts in a row failed")
    OUTAGE = "outage", _("Every attempt failed for too long")
    GONE = "gone", _("The server answered that this URL no longer exists")


class Hour(NamedTuple):
    start: datetime
    successes: int
    failures: int


class EndpointQuerySet(PrimaryQuerySet["Endpoint"]):
    def lock(self, subscription_ids: Iterable[int]) -> list["Endpoint"]:
        """Take this before changing a subscription or its stored deliveries.

        Workers step round a locked endpoint, so a long change holds up no other subscription.
        """
        return list(self.filter(pk__in=subscription_ids).order_by("pk").select_for_update())


class Endpoint(models.Model):
    """A subscription's lease and health: the part that workers write and `emit` never touches."""

    subscription = models.OneToOneField(
        Subscription, models.CASCADE, primary_key=True, related_name="endpoint"
    )
    # Raised by every change, which tells the worker to read the subscription again.
    revision = models.PositiveIntegerField(default=0)
    worker = models.CharField(max_length=32, blank=True)
    leased_until = clock.InstantField(default=clock.now)

    paused_at = clock.InstantField(null=True, blank=True)
    disabled_at = clock.InstantField(null=True, blank=True)
    disabled_reason = models.CharField(max_length=10, choices=DisabledReason, blank=True)
    # The whole queue waits: the receiver asked for it, or an ordered delivery awaits its retry.
    resume_at = clock.InstantField(null=True, blank=True)

    failure_count = models.PositiveIntegerField(default=0)
    failing_since = clock.InstantField(null=True, blank=True)
    # What the owner was last told, until a success ends the incident.
    incident = models.CharField(max_length=10, blank=True)
    last_success_at = clock.InstantField(null=True, blank=True)
    last_failure_at = clock.InstantField(null=True, blank=True)
    last_failure_reason = models.CharField(max_length=24, blank=True)
    last_failure_status = models.PositiveSmallIntegerField(null=True, blank=True)
    last_duration_ms = models.PositiveIntegerField(null=True, blank=True)
    # {hour since the epoch: [successes, failures]}, so that no page has to count attempts.
    tally = models.TextField(default="{}")

    objects = EndpointQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return f"#{self.pk}"

    @property
    def state(self) -> State:
        if self.disabled_at:
            return State.DISABLED
        if self.paused_at:
            return State.PAUSED
        return State.FAILING if self.failure_count else State.HEALTHY

    @property
    def is_stopped(self) -> bool:
        return bool(self.disabled_at or self.paused_at)

    @property
    def activity(self) -> list[Hour]:
        """Attempts in each of the last `ACTIVITY_HOURS` hours, oldest first."""
        tally = json.loads(self.tally)
        current = _hour_of(clock.now())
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


def add_to_tally(tally: str, moment: datetime, successes: int, failures: int) -> str:
    hours = json.loads(tally)
    current = _hour_of(moment)
    if str(current) not in hours:
        hours = {hour: sums for hour, sums in hours.items() if current - int(hour) < ACTIVITY_HOURS}
    sums = hours.setdefault(str(current), [0, 0])
    sums[0] += successes
    sums[1] += failures
    return json.dumps(hours)


def _hour_of(moment: datetime) -> int:
    return int(moment.timestamp() // 3600)
