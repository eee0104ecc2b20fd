from django.conf import settings
from django.db import models
from django.utils.translation import gettext_lazy as _
from django.utils.translation import pgettext_lazy

from django_webhooks.models.base import PrimaryQuerySet
from django_webhooks.models.tenant import Tenant


class Role(models.TextChoices):
    """From the weakest to the strongest."""

    VIEWER = "viewer", pgettext_lazy("role", "Viewer")
    MANAGER = "manager", pgettext_lazy("role", "Manager")
    OWNER = "owner", pgettext_lazy("role", "Owner")


class Membership(models.Model):
    """A user's place in a tenant. With no role, their Django permissions alone decide."""

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+", db_index=False)
    user = models.ForeignKey(
        settings.AUTH_USER_MODEL,
        models.CASCADE,
        db_constraint=False,  # A router may keep the users in another database.
        related_name="+",
    )
    role = models.CharField(
        _("role"),
        max_length=10,
        blank=True,
        choices=[("", _("As their permissions say")), *Role.choices],
    )
    # In place of the role's own, for a member whose role's group had been edited in 0.2.0.
    # Only the upgrade sets it, and the next grant clears it.
    kept_permissions = models.JSONField(null=True, blank=True, editable=False)

    objects = PrimaryQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        constraints = [models.UniqueConstraint(fields=["tenant", "user"], name="webhooks_member")]
        default_permissions = ()
        verbose_name = _("membership")
        verbose_name_plural = _("memberships")

    def __str__(self) -> str:
        return str(self.tenant)
