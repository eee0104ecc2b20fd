"""Ways into a tenant for those who have no account. Only the hash of each token is stored."""

from typing import ClassVar, Self, TypeVar

from django.db import models
from django.utils.translation import gettext_lazy as _

from django_webhooks.models import clock
from django_webhooks.models.audit import ActorKind
from django_webhooks.models.base import PrimaryQuerySet
from django_webhooks.models.membership import Role
from django_webhooks.models.tenant import Tenant

MAX_NAME_LENGTH = 100

T = TypeVar("T", bound="Token")


class TokenQuerySet(PrimaryQuerySet[T]):
    def current(self) -> Self:
        return self.exclude(expires_at__lte=clock.now())


class PortalLinkQuerySet(TokenQuerySet["PortalLink"]):
    def revocable(self) -> Self:
        """The current ones, and the ended ones through which a key or link was made."""
        return self.filter(self._is_needed())

    def spent(self) -> Self:
        return self.exclude(self._is_needed())

    def end(self) -> None:
        """As if they expired now, which revokes nothing that was made through them."""
        self.current().update(expires_at=clock.now())

    def _is_needed(self) -> models.Q:
        made = {"maker_kind": ActorKind.PORTAL_LINK, "maker_id": models.OuterRef("pk")}
        return (
            models.Q(expires_at__gt=clock.now())
            | models.Exists(ApiKey.objects.filter(**made))
            | models.Exists(PortalLink.objects.filter(**made))
        )


class Token(models.Model):
    """Revoking deletes the row. The audit log keeps its name."""

    kind: ClassVar[ActorKind]

    tenant = models.ForeignKey(Tenant, models.CASCADE, related_name="+")
    role = models.CharField(_("role"), max_length=10, choices=Role)
    name = models.CharField(_("name"), max_length=MAX_NAME_LENGTH, blank=True)
    token_hash = models.CharField(max_length=64, unique=True, editable=False)
    created_by = models.CharField(_("created by"), max_length=255, blank=True, editable=False)
    maker_kind = models.CharField(
        max_length=20, choices=ActorKind, default=ActorKind.SITE, editable=False
    )
    # The key or link through which it was made, if it was.
    maker_id = models.BigIntegerField(null=True, blank=True, db_index=True, editable=False)
    # The user or caller who made it, or who made the key or link that made it.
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
    kind = ActorKind.API_KEY

    hint = models.CharField(max_length=16, editable=False)
    last_used_at = clock.InstantField(_("last used at"), null=True, blank=True, editable=False)

    def __str__(self) -> str:
        return self.name or self.hint


class PortalLink(Token):
    """Opening it starts a session, whose end is the link's expiry from then on."""

    kind = ActorKind.PORTAL_LINK

    session_hash = models.CharField(
        max_length=64, null=True, blank=True, unique=True, editable=False
    )
    # Who was logged in at the site in the browser that opened it.
    site_user_id = models.CharField(max_length=255, blank=True, editable=False)
    opened_at = clock.InstantField(null=True, blank=True, editable=False)
    # The session ends by then: it must not outlast the key or link that made it.
    not_after = clock.InstantField(null=True, blank=True, editable=False)

    objects = PortalLinkQuerySet.as_manager()  # type: ignore[misc]
