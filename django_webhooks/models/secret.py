from typing import Self

from django.db import models
from django.utils.translation import gettext_lazy as _

from django_webhooks.encryption import decrypt
from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet
from django_webhooks.models.subscription import Subscription
from django_webhooks.models.tenant import Tenant


class SecretQuerySet(PrimaryQuerySet["Secret"]):
    def of(self, subscription: Subscription) -> Self:
        """The secrets that sign for a subscription, newest first."""
        return self.filter(**scope_of(subscription)).order_by("-id")


class Secret(models.Model):
    """A signing key of one subscription or, without one, of all a tenant's in that profile."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="secrets", db_index=False)
    profile = models.CharField(max_length=50)
    subscription = models.ForeignKey(
        Subscription, models.CASCADE, null=True, blank=True, related_name="+"
    )
    encrypted_value = models.TextField(editable=False)
    created_at = clock.InstantField(default=clock.now)
    expires_at = clock.InstantField(null=True, blank=True)

    objects = SecretQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        indexes = [models.Index(fields=["tenant", "subscription"], name="webhooks_secret_tenant")]
        permissions = [("reveal_secret", "Can reveal a tenant's secret")]
        verbose_name = _("secret")
        verbose_name_plural = _("secrets")

    def __str__(self) -> str:
        return f"{self.profile} #{self.pk}"

    @property
    def value(self) -> str:
        return decrypt(self.encrypted_value)


def scope_of(subscription: Subscription) -> dict[str, object]:
    """The columns that say whose secret it is."""
    return {
        "tenant_id": subscription.tenant_id,
        "profile": subscription.profile,
        "subscription": None if subscription.get_profile().secret_per_tenant else subscription,
    }
