from datetime import timedelta
from typing import Self

from django.db import models

from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet

HEARTBEAT = timedelta(seconds=1)
# A worker that is silent for so long is taken for dead, and loses its leases.
LEASE = timedelta(seconds=15)


class WorkerQuerySet(PrimaryQuerySet["Worker"]):
    def beating(self) -> Self:
        return self.filter(seen_at__gt=clock.database_now() - LEASE)

    def live(self) -> Self:
        """Those that new deliveries can count on."""
        return self.beating().filter(takes_share=True)


class Worker(models.Model):
    """A running dispatcher. Its leases last for as long as this row does."""

    id = models.CharField(primary_key=True, max_length=32)
    host = models.CharField(max_length=255)
    pid = models.PositiveIntegerField()
    started_at = clock.InstantField()
    seen_at = clock.InstantField()
    # False while it stops, and for a command that delivers in the foreground.
    takes_share = models.BooleanField(default=True, db_default=True)
    # The key it encrypts with. Re-encrypting waits until no worker is left on an older one.
    key_id = models.CharField(max_length=8, blank=True)
    # A recent fault on our side that keeps deliveries waiting, for the operator.
    trouble = models.TextField(blank=True)

    objects = WorkerQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.host}:{self.pid}"
