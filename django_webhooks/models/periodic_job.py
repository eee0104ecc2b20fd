from datetime import timedelta

from django.db import models

from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet


class PeriodicJobQuerySet(PrimaryQuerySet["PeriodicJob"]):
    def named(self, name: str) -> "PeriodicJob":
        return self.get_or_create(name=name)[0]


class PeriodicJob(models.Model):
    """Background work that comes round again: when it is next due, and how far it has got."""

    name = models.CharField(primary_key=True, max_length=20)
    due_at = clock.InstantField(default=clock.LONG_AGO)
    # Counts the claims, so that of two workers who read the same row only one goes on.
    turn = models.PositiveBigIntegerField(default=0)
    cursor = models.UUIDField(null=True, blank=True)

    objects = PeriodicJobQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return self.name

    @property
    def is_due(self) -> bool:
        return bool(self.due_at <= clock.database_now())

    def claim(self, lease: timedelta) -> bool:
        """Takes the next turn, unless someone else has since this row was read."""
        row = PeriodicJob.objects.filter(pk=self.pk, turn=self.turn)
        self.turn += 1
        return bool(row.update(turn=self.turn, due_at=clock.database_now() + lease))

    def release(self) -> None:
        PeriodicJob.objects.filter(pk=self.pk, turn=self.turn).update(due_at=clock.database_now())
