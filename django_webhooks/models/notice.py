from django.db import models

from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet
from django_webhooks.models.subscription import Subscription


class NoticeKind(models.TextChoices):
    FAILING = "failing"
    DISABLED = "disabled"
    RECOVERED = "recovered"
    EXPIRING = "expiring"  # The client certificate is about to expire.


class Notice(models.Model):
    """An email to send to a subscription's contact, stored with the attempt that caused it."""

    subscription = models.ForeignKey(Subscription, models.CASCADE, related_name="+")
    kind = models.CharField(max_length=10, choices=NoticeKind)
    created_at = clock.InstantField(default=clock.now)
    due_at = clock.InstantField(default=clock.now)
    tries = models.PositiveSmallIntegerField(default=0)

    objects = PrimaryQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return f"{self.kind} #{self.subscription_id}"
