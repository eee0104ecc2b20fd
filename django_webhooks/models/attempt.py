from django.db import models
from django.utils.translation import gettext_lazy as _

from django_webhooks.models import clock
from django_webhooks.models.base import UNCHECKED, SparseIndex, TimelineQuerySet
from django_webhooks.models.delivery import Delivery
from django_webhooks.models.subscription import Subscription
from django_webhooks.models.tenant import Tenant
from django_webhooks.transport import Phase, Reason


class Attempt(models.Model):
    """One request, and what came of it."""

    id = models.UUIDField(primary_key=True, default=clock.new_id, editable=False)
    delivery = models.ForeignKey(Delivery, related_name="attempts", **UNCHECKED)
    subscription = models.ForeignKey(Subscription, related_name="+", **UNCHECKED)
    tenant = models.ForeignKey(Tenant, related_name="+", **UNCHECKED)

    number = models.PositiveIntegerField(_("number"))
    masked_url = models.TextField(_("URL"))
    # To the second, this is the timestamp that was signed.
    started_at = clock.InstantField(_("time"))
    duration_ms = models.PositiveIntegerField(_("duration"))
    status_code = models.PositiveSmallIntegerField(_("HTTP status"), null=True, blank=True)
    reason = models.CharField(_("reason"), max_length=24, choices=Reason)
    # Where a failed attempt's time went.
    phase = models.CharField(_("phase"), max_length=10, choices=Phase, null=True, blank=True)  # noqa: DJ001
    detail = models.CharField(_("detail"), max_length=255, blank=True)
    response_excerpt = models.TextField(_("response"), blank=True)

    objects = TimelineQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ("view",)
        indexes = [
            models.Index(fields=["delivery"], name="webhooks_attempt_delivery"),
            models.Index(fields=["subscription", "id"], name="webhooks_attempt_subscription"),
            models.Index(fields=["tenant", "id"], name="webhooks_attempt_tenant"),
            SparseIndex(
                fields=["tenant", "id", "reason"],
                name="webhooks_attempt_failed",
                only=~models.Q(reason="ok"),
            ),
        ]
        verbose_name = _("attempt")
        verbose_name_plural = _("attempts")

    def __str__(self) -> str:
        return str(self.id)

    @property
    def succeeded(self) -> bool:
        return self.reason == Reason.OK
