import json
from uuid import UUID

from django.db import models

from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet


class HeldEventQuerySet(PrimaryQuerySet["HeldEvent"]):
    def stored_events_for(self, subscription_id: int) -> set[UUID]:
        """Events that were emitted by hand during a `save()` are stored before their deliveries."""
        holds = self.filter(events__contains='"is_stored": true').values_list("events", flat=True)
        return {
            UUID(item["id"])
            for events in holds
            for item in json.loads(events)
            if any(subscriber["id"] == subscription_id for subscriber in item["subscribers"])
        }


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

    objects = HeldEventQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return f"#{self.pk}"
