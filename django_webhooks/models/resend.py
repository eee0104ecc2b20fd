from django.db import models
from django.utils.translation import gettext_lazy as _

from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet
from django_webhooks.models.delivery import Delivery, DeliveryQuerySet, Status
from django_webhooks.models.subscription import Subscription


class BulkResend(models.Model):
    """A request to resend all that failed in a time range, and how far it has got."""

    subscription = models.ForeignKey(Subscription, models.CASCADE, related_name="bulk_resends")
    since = clock.InstantField(_("since"))
    until = clock.InstantField(_("until"))
    total = models.PositiveIntegerField(_("total"), default=0)
    queued = models.PositiveIntegerField(_("queued"), default=0)
    # The last delivery queued: one that fails again meanwhile is not picked up twice.
    cursor = models.UUIDField(null=True, blank=True)
    created_at = clock.InstantField(_("created at"), default=clock.now)
    finished_at = clock.InstantField(_("finished at"), null=True, blank=True)

    objects = PrimaryQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.queued}/{self.total}"

    def remaining(self) -> DeliveryQuerySet:
        """The failed deliveries that were being tried at some point of the range."""
        failed = Delivery.objects.filter(
            status=Status.FAILED,
            tenant=self.subscription.tenant_id,
            subscription=self.subscription,
            is_test=False,
            last_attempt_at__gte=self.since,
        ).before(self.until)
        return failed.filter(uuid__gt=self.cursor) if self.cursor else failed
