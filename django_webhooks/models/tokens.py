"""Ways into a tenant for those who have no account. Only the hash of each token is stored."""

from typing import Self, TypeVar

from django.db import models
from django.utils.translation import gettext_lazy as _

from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet
from django_webhooks.models.membership import Role
from django_webhooks.models.tenant import Tenant

MAX_NAME_LENGTH = 100

T = TypeVar("T", bound="Token")


class TokenQuerySet(PrimaryQuerySet[T]):
    def current(self) -> Self:
        return self.exclude(expires_at__lte=clock.now())


class Token(models.Model):
    """Revoking deletes the row. The audit log keeps its name."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    role = models.CharField(_("role"), max_length=10, choices=Role)
    name = models.CharField(_("name"), max_length=MAX_NAME_LENGTH, blank=True)
    token_hash = models.CharField(max_length=64, unique=True, editable=False)
    created_by = models.CharField(_("created by"), max_length=255, blank=True, editable=False)
    # The user who made it, or who made the key or link that made it.
    creator_id = models.CharField(max_length=255, blank=True, editable=False)
    created_at = clock.InstantField(_("created at"), default=clock.now, editable=False)
    expires_at = clock.InstantField(_("expires at"), null=True, blank=True)

    objects = TokenQuerySet.as_manager()

    class Meta:
        abstract = True
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return self.name or f"#{self.pk}"

    @property
    def is_expired(self) -> bool:
        return self.expires_at is not None and self.expires_at <= clock.now()


class ApiKey(Token):
    hint = models.CharField(max_length=16, editable=False)
    last_used_at = clock.InstantField(_("last used at"), null=True, blank=True, editable=False)

    def __str__(self) -> str:
        return self.name or self.hint


class PortalLink(Token):
    """Opening it swaps the link's token and expiry for those of a session."""

    opened_at = clock.InstantField(null=True, blank=True, editable=False)
    # The session ends by then: it must not outlast the key or link that made it.
    not_after = clock.InstantField(null=True, blank=True, editable=False)
