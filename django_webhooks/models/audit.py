from datetime import datetime
from typing import Any

from django.db import models
from django.utils.formats import date_format
from django.utils.timezone import get_current_timezone
from django.utils.translation import gettext_lazy as _

from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet
from django_webhooks.models.membership import Role
from django_webhooks.models.subscription import Subscription
from django_webhooks.models.tenant import Tenant


class ActorKind(models.TextChoices):
    USER = "user", _("User")
    API_KEY = "api_key", _("API key")
    PORTAL_LINK = "portal_link", _("Portal link")
    # Whatever else the host's authentication class puts in `request.user`.
    CALLER = "caller", _("API client")
    SITE = "site", _("The site")


class Action(models.TextChoices):
    """Each label is the entry's sentence, filled in from its `details`."""

    CREATED = "created", _("Created the subscription.")
    CHANGED = "changed", _("Changed: %(fields)s.")
    SAVED_URL = "saved_url", _("Saved the URL, which rotated the secret.")
    DELETED = "deleted", _("Deleted the subscription.")
    PAUSED = "paused", _("Paused sending.")
    RESUMED = "resumed", _("Resumed sending.")
    REACTIVATED = "reactivated", _("Reactivated.")
    CLEARED_QUEUE = "cleared_queue", _("Cleared the queue. Events taken off it: %(count)d.")
    REACTIVATED_AND_RESENT = "recovered", _("Reactivated and resent. Events queued: %(count)d.")
    RESENT = "resent", _("Resent deliveries (%(count)d): %(ids)s")
    RESENT_SINCE = "resent_since", _("Resent what failed since %(since)s. Deliveries: %(count)d.")
    RESENT_MISSING = "resent_missing", _("Resent what was missing. Deliveries: %(count)d.")
    BACKFILLED = "backfilled", _("Sent past events: %(count)d.")
    BACKFILLED_MANY = "backfilled_many", _("Sent past events: at least %(count)d.")
    SENT_EVENT = "sent_event", _("Sent the event %(type)s %(id)s.")
    SENT_TEST = "sent_test", _("Sent a test event.")
    ROTATED_SECRET = "rotated_secret", _("Rotated the secret.")
    REVEALED_SECRET = "revealed_secret", _("Revealed the secret.")
    ROTATED_CREDENTIALS = "rotated_credentials", _("Rotated the polling credentials.")
    GRANTED = "granted", _("Gave access to %(user)s. %(role)s.")
    REMOVED_MEMBER = "removed_member", _("Removed %(user)s.")
    CONTACT_LEFT = "contact_left", _("The contact, %(address)s, is no longer a member.")
    CREATED_KEY = "created_key", _("Created the API key “%(name)s”. %(role)s.")
    REVOKED_KEY = "revoked_key", _("Revoked the API key “%(name)s”.")
    CREATED_LINK = "created_link", _("Created the portal link “%(name)s”. %(role)s.")
    OPENED_LINK = "opened_link", _("Opened the portal link “%(name)s”.")
    REVOKED_LINK = "revoked_link", _("Revoked the portal link “%(name)s”.")
    # Carried over from the admin's history, which stored only the sentence.
    NOTE = "note", "%(text)s"


# By whether the range has a start, and an end.
DATES = {
    (True, True): _("Only events from %(start)s to %(end)s."),
    (True, False): _("Only events since %(start)s."),
    (False, True): _("Only events before %(end)s."),
}


class AuditEntry(models.Model):
    """Who did what. It outlives the actor and the subscription, and is erased with its tenant."""

    # A constraint would lock the tenant after the endpoint, and rotation locks them the other way.
    tenant = models.ForeignKey(
        Tenant, models.CASCADE, related_name="+", db_constraint=False, db_index=False
    )
    subscription_id = models.BigIntegerField(null=True, blank=True)
    subject = models.CharField(max_length=255, blank=True)
    actor_kind = models.CharField(max_length=20, choices=ActorKind)
    actor_id = models.CharField(max_length=255, blank=True)
    actor_name = models.CharField(max_length=255, blank=True)
    via = models.CharField(max_length=10, blank=True)
    action = models.CharField(max_length=30)
    details = models.JSONField(default=dict, blank=True)
    created_at = clock.InstantField(default=clock.now)

    objects = PrimaryQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        default_permissions = ()
        indexes = [
            models.Index(fields=["tenant", "id"], name="webhooks_audit_tenant"),
            models.Index(fields=["subscription_id", "id"], name="webhooks_audit_subscription"),
        ]

    def __str__(self) -> str:
        return self.message

    @property
    def message(self) -> str:
        """In the reader's language and time zone."""
        values: dict[str, Any] = dict(self.details)
        if "role" in values:
            values["role"] = Role(values["role"]).label
        if "fields" in values:
            values["fields"] = ", ".join(map(self._field_label, values["fields"]))
        for name in values.keys() & {"since", "start", "end"}:
            moment = datetime.fromisoformat(values[name]).astimezone(get_current_timezone())
            values[name] = f"{date_format(moment, 'SHORT_DATE_FORMAT')} {moment:%H:%M}"
        sentences = [Action(self.action).label, DATES.get(("start" in values, "end" in values))]
        return " ".join(str(sentence) % values for sentence in sentences if sentence)

    def _field_label(self, name: str) -> str:
        labels = {field.name: field.verbose_name for field in Subscription._meta.fields}
        labels |= {
            "url": _("URL"),
            "headers": _("extra headers"),
            "oauth2": "OAuth 2.0",
            "client_certificate": _("client certificate"),
        }
        return str(labels.get(name, name.replace("_", " ")))
