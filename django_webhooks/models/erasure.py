from django.db import models

from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet


class Erasure(models.Model):
    """The number of an erased tenant, kept until no transaction can still commit events for it."""

    tenant_id = models.BigIntegerField(primary_key=True)
    created_at = clock.InstantField(default=clock.now)

    objects = PrimaryQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return f"#{self.pk}"
