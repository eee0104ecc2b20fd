import json
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from django_webhooks.models import clock
from django_webhooks.models.base import UNCHECKED, TimelineQuerySet
from django_webhooks.models.tenant import Tenant

MAX_REFERENCE_LENGTH = 100


class Event(models.Model):
    """Something that happened, encoded once for all its deliveries."""

    id = models.UUIDField(_("event id"), primary_key=True, default=clock.new_id, editable=False)
    tenant = models.ForeignKey(Tenant, related_name="+", verbose_name=_("tenant"), **UNCHECKED)
    type = models.CharField(_("event type"), max_length=100)
    # JSON as text: a JSON column would reorder keys, and PostgreSQL's refuses \u0000.
    payload = models.TextField(_("data"))
    size = models.PositiveIntegerField()
    # The id of the order or article that it is about, for searching.
    reference = models.CharField(_("reference"), max_length=MAX_REFERENCE_LENGTH, blank=True)
    idempotency_digest = models.CharField(max_length=64, null=True, blank=True, unique=True)
    created_at = clock.InstantField(_("created at"), default=clock.now)

    objects = TimelineQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ("view",)
        indexes = [
            models.Index(fields=["tenant", "id"], name="webhooks_event_tenant"),
            models.Index(fields=["type", "tenant", "id"], name="webhooks_event_type"),
            models.Index(fields=["reference"], name="webhooks_event_reference"),
        ]
        verbose_name = _("event")
        verbose_name_plural = _("events")

    def __str__(self) -> str:
        return f"{self.type} {self.id}"

    @property
    def data(self) -> Any:
        return json.loads(self.payload)
