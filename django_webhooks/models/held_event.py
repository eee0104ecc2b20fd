from django.db import models

from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet


class HeldEvent(models.Model):
    """An event that was committed with its row, and waits for that row's `save()` to return."""

    # The connection that made it, and its number there.
    owner = models.CharField(max_length=32)
    number = models.BigIntegerField()
    # A hash of the object that it is about.
    turn = models.BigIntegerField(db_index=True)
    held_until = clock.InstantField()
    # As JSON: one event for each tenant, with its subscribers.
    events = models.TextField()

    objects = PrimaryQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return f"#{self.pk}"
