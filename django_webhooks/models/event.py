import json
from typing import Any

from django.db import models
from django.utils.translation import gettext_lazy as _

from django_webhooks.models import clock
from django_webhooks.models.base import UNCHECKED, PrimaryQuerySet, SparseIndex, TimelineQuerySet
from django_webhooks.models.tenant import Tenant

MAX_REFERENCE_LENGTH = 100

# Values of `Event.version` that name no version. The type had none when the event was emitted:
NO_VERSION = ""
# Its data was given as a dict, which is the same in all:
EVERY_VERSION = "*"

# Null rather than empty, which keeps a row out of the column's index.
_OPTIONAL: dict[str, Any] = {"null": True, "blank": True, "editable": False}


class Event(models.Model):
    """Something that happened, encoded once for all its deliveries."""

    id = models.UUIDField(_("event id"), primary_key=True, default=clock.new_id, editable=False)
    tenant = models.ForeignKey(Tenant, related_name="+", verbose_name=_("tenant"), **UNCHECKED)
    type = models.CharField(_("event type"), max_length=100)
    # JSON as text: a JSON column would reorder keys, and PostgreSQL's refuses \u0000.
    payload = models.TextField(_("data"))
    # The version that `payload` is in. Null where 0.2.0 or earlier stored it, and did not say.
    version = models.CharField(max_length=40, **_OPTIONAL)
    # The payloads of the other versions that were kept, by version, as JSON.
    other_payloads = models.TextField(**_OPTIONAL)
    size = models.PositiveIntegerField()
    # The id of the order or article that it is about, for searching.
    reference = models.CharField(_("reference"), max_length=MAX_REFERENCE_LENGTH, blank=True)
    # What the host's screens call it, and the same in the form that searches compare.
    subject = models.CharField(_("subject"), max_length=MAX_REFERENCE_LENGTH, **_OPTIONAL)
    subject_key = models.CharField(max_length=MAX_REFERENCE_LENGTH, **_OPTIONAL)
    # The host's row that it is about.
    object_type = models.CharField(max_length=MAX_REFERENCE_LENGTH, **_OPTIONAL)
    object_id = models.CharField(max_length=MAX_REFERENCE_LENGTH, **_OPTIONAL)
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
            SparseIndex(
                fields=["subject_key"],
                name="webhooks_event_subject",
                only=models.Q(subject_key__isnull=False),
            ),
            SparseIndex(
                fields=["object_id"],
                name="webhooks_event_object",
                only=models.Q(object_id__isnull=False),
            ),
        ]
        verbose_name = _("event")
        verbose_name_plural = _("events")

    def __str__(self) -> str:
        return f"{self.type} {self.id}"

    @property
    def data(self) -> Any:
        return json.loads(self.payload)

    @property
    def caption(self) -> str:
        """What a list shows beside the type."""
        return self.subject or self.reference

    @property
    def other_versions(self) -> dict[str, str]:
        return json.loads(self.other_payloads) if self.other_payloads else {}

    @property
    def versions(self) -> list[str]:
        """The payload versions that it is known to have, starting with that of `data`."""
        own = [self.version] if self.version else []
        return [*own, *self.other_versions]

    def payload_for(self, version: str | None) -> str:
        """The data of a delivery that has this `version`."""
        return payload_for(self.payload, version and self.other_payloads, version)


def payload_for(payload: str, other_payloads: str | None, version: str | None) -> str:
    if not (version and other_payloads):
        return payload
    return str(json.loads(other_payloads).get(version, payload))


class EmitFailure(models.Model):
    """The last event of a type that could not be made, after its change was committed."""

    type = models.CharField(primary_key=True, max_length=100)
    object_key = models.CharField(max_length=255, blank=True)
    # The exception's class. Its message is left out, since it may quote the data.
    error = models.CharField(max_length=100)
    failed_at = clock.InstantField()

    objects = PrimaryQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()

    def __str__(self) -> str:
        return self.type
