from django.db import models

from django_webhooks.models.base import UNCHECKED, PrimaryQuerySet
from django_webhooks.models.tenant import Tenant


class WordBlock(models.Model):
    """Which words the subjects of a few dozen events may have. See `events.word_index`."""

    id = models.BigAutoField(primary_key=True)
    tenant = models.ForeignKey(Tenant, related_name="+", **UNCHECKED)
    # The least and the greatest of `event_ids`.
    first = models.UUIDField()
    last = models.UUIDField()
    # Sixteen bytes each.
    event_ids = models.BinaryField()
    bits = models.BinaryField()
    word_count = models.PositiveIntegerField()
    # The tenant's next events are added to it.
    is_open = models.BooleanField()

    objects = PrimaryQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        indexes = [
            models.Index(fields=["tenant", "last"], name="webhooks_words_tenant"),
            models.Index(fields=["is_open", "tenant"], name="webhooks_words_open"),
        ]

    def __str__(self) -> str:
        return f"{self.first} to {self.last}"
