import json
from collections.abc import Iterable
from typing import Self

from django.core.exceptions import ValidationError
from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from django_webhooks import registry
from django_webhooks.conf import conf
from django_webhooks.encryption import MissingKey, decrypt
from django_webhooks.models import clock
from django_webhooks.models.base import PrimaryQuerySet
from django_webhooks.models.conditions import FilterField
from django_webhooks.models.tenant import Tenant
from django_webhooks.profiles import Profile
from django_webhooks.transport.urls import mask_url


class Mode(models.TextChoices):
    WEBHOOK = "WEBHOOK", _("Webhook")
    POLLING = "POLLING", _("Polling")
    BOTH = "BOTH", _("Webhook and polling")


class SubscriptionQuerySet(PrimaryQuerySet["Subscription"]):
    def live(self) -> Self:
        """Leaves out the deleted ones, which stay in the table until they are purged."""
        return self.filter(deleted_at=None)


class Subscription(models.Model):
    """What a tenant asked for. Change it through `django_webhooks.subscriptions`."""

    tenant = models.ForeignKey(
        Tenant, models.PROTECT, related_name="subscriptions", verbose_name=_("tenant")
    )
    profile = models.CharField(_("profile"), max_length=50)
    # Copied from the profile, so that events are still stored if it is removed from the settings.
    accepts_any_data = models.BooleanField(default=True, editable=False)
    description = models.CharField(_("description"), max_length=200, blank=True)
    mode = models.CharField(_("mode"), max_length=7, choices=Mode, default=Mode.WEBHOOK)
    events = models.JSONField(_("event types"), default=list)
    filter = FilterField(_("filter"), null=True, blank=True)
    version = models.CharField(_("payload version"), max_length=40, blank=True)
    # {type: version}, as they stood when `version` was chosen.
    pinned_versions = models.JSONField(null=True, blank=True, editable=False)

    # The host's own id for it. The digest, which includes the tenant, keeps it unique.
    external_id = models.CharField(_("external id"), max_length=255, blank=True)
    external_digest = models.CharField(
        max_length=64, null=True, blank=True, unique=True, editable=False
    )
    metadata = models.JSONField(_("metadata"), default=dict, blank=True)

    # Only the origin, since a path or query is often a credential.
    masked_url = models.TextField(_("URL"), blank=True, editable=False)
    encrypted_url = models.TextField(blank=True, editable=False)
    header_names = models.JSONField(default=list, blank=True, editable=False)
    encrypted_headers = models.TextField(blank=True, editable=False)
    # A name from `WEBHOOKS["AUTH"]`.
    auth = models.CharField(max_length=40, blank=True)
    encrypted_oauth2 = models.TextField(blank=True, editable=False)
    encrypted_client_certificate = models.TextField(blank=True, editable=False)
    certificate_expires_at = clock.InstantField(null=True, blank=True, editable=False)

    max_in_flight = models.PositiveSmallIntegerField(
        _("simultaneous requests"),
        default=16,
        validators=[MinValueValidator(1), MaxValueValidator(100)],
    )
    rate_limit = models.PositiveSmallIntegerField(
        _("requests per second"),
        null=True,
        blank=True,
        validators=[MinValueValidator(1), MaxValueValidator(10_000)],
    )
    ordered = models.BooleanField(_("deliver in order"), default=False)

    contact_email = models.EmailField(_("contact email"), blank=True)
    language = models.CharField(_("language"), max_length=15, blank=True)

    client_id = models.UUIDField(null=True, blank=True, unique=True, editable=False)
    client_secret_hash = models.CharField(max_length=64, blank=True, editable=False)

    created_at = clock.InstantField(_("created at"), default=clock.now, editable=False)
    # The last "Clear the queue", which dismissed all that was missing until then.
    cleared_at = clock.InstantField(null=True, blank=True, editable=False)
    deleted_at = clock.InstantField(null=True, blank=True, editable=False)

    objects = SubscriptionQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        verbose_name = _("subscription")
        verbose_name_plural = _("subscriptions")

    def __str__(self) -> str:
        return self.description or f"{self.masked_url} #{self.pk}".lstrip()

    def get_profile(self) -> Profile:
        """The profile that `profile` names."""
        if self.profile not in conf.profiles:
            message = _("The profile %s is no longer on offer. Tell the operator.") % self.profile
            raise ValidationError(message, code="unknown_profile")
        return conf.profiles[self.profile]

    @property
    def pushes(self) -> bool:
        return self.mode != Mode.POLLING

    @property
    def url(self) -> str:
        """With its credentials. Show `masked_url` or `editable_url` instead."""
        return decrypt(self.encrypted_url)

    @property
    def editable_url(self) -> str:
        """For those who may change it: all but the user and password. Empty if the key is lost."""
        try:
            return mask_url(self.url)
        except MissingKey:
            return ""

    @property
    def chosen_types(self) -> list[registry.Declaration]:
        carried = registry.carried_by(self.profile)
        return [type_ for type_ in carried if registry.matches(type_.name, self.events)]

    @property
    def unmatched_events(self) -> list[str]:
        return unmatched_patterns(self.profile, self.events)

    @property
    def headers(self) -> dict[str, str]:
        """The extra headers with their values. Show `header_names` instead."""
        return open_headers(self.encrypted_headers)

    def require_push(self) -> None:
        if not self.pushes:
            message = _("This subscription only polls. Change its mode to send webhooks.")
            raise ValidationError(message, code="polling_only")


def unmatched_patterns(profile: str, patterns: Iterable[str]) -> list[str]:
    """The patterns that match no type that the profile carries, as after a type is renamed."""
    names = [type_.name for type_ in registry.carried_by(profile)]
    return [
        pattern
        for pattern in patterns
        if pattern != "*" and not any(registry.matches(name, [pattern]) for name in names)
    ]


def open_headers(encrypted: str) -> dict[str, str]:
    return json.loads(decrypt(encrypted)) if encrypted else {}
