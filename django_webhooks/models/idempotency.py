from datetime import timedelta
from typing import Self

from django.db import models

from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet
from django_webhooks.models.tenant import Tenant

LIFETIME = timedelta(hours=24)


class IdempotentRequestQuerySet(PrimaryQuerySet["IdempotentRequest"]):
    def expired(self) -> Self:
        return self.filter(created_at__lt=clock.now() - LIFETIME)


class IdempotentRequest(models.Model):
    """A POST to the API that had an `Idempotency-Key`, and its response once there is one."""

    # Digests: of the caller with their key, and of the path with the body.
    id = models.CharField(primary_key=True, max_length=64)
    fingerprint = models.CharField(max_length=64)
    tenant = models.ForeignKey(
        Tenant, models.CASCADE, null=True, blank=True, related_name="+", db_constraint=False
    )
    encrypted_response = models.TextField(blank=True)
    created_at = clock.InstantField(default=clock.now, db_index=True)

    objects = IdempotentRequestQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return self.id
