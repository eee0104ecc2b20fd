from datetime import timedelta
from typing import Self

from django.db import models
from django.db.models import Q

from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet
from django_webhooks.models.tenant import Tenant

LIFETIME = timedelta(hours=24)
# A request with no response by then has lost its process, and must not hold its key for a day.
LONGEST_REQUEST = timedelta(minutes=5)


class IdempotentRequestQuerySet(PrimaryQuerySet["IdempotentRequest"]):
    def expired(self) -> Self:
        now = clock.now()
        abandoned = Q(encrypted_response="", created_at__lt=now - LONGEST_REQUEST)
        return self.filter(Q(created_at__lt=now - LIFETIME) | abandoned)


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
