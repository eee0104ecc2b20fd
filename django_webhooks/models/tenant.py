import re
import secrets
from hashlib import sha256
from typing import Any, Self

from django.conf import settings
from django.db import models
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from django_webhooks.models.base import PrimaryQuerySet

DEFAULT_KEY = ""
MAX_KEY_LENGTH = 255
MAX_NAME_LENGTH = 255

_RETIRED = re.compile(r"\Adeleted-[0-9a-f]{16}:")


def digest(*parts: str) -> str:
    """A hash to compare in place of text, since MySQL ignores case, accents and trailing spaces."""
    return sha256(ascii(parts).encode()).hexdigest()


def retired_key(key: str) -> str:
    """A key that no object has, and that nobody can guess."""
    return f"deleted-{secrets.token_hex(8)}:{key}"[:MAX_KEY_LENGTH]


def original_key(key: str) -> str:
    """The key that a tenant had before it was retired, if it was."""
    return _RETIRED.sub("", key)


class TenantQuerySet(PrimaryQuerySet["Tenant"]):
    def with_keys(self, *keys: str) -> Self:
        return self.filter(digest__in=[digest(key) for key in keys])


class Tenant(models.Model):
    """The workspace or store that owns subscriptions."""

    key = models.CharField(_("key"), max_length=MAX_KEY_LENGTH, editable=False)
    digest = models.CharField(max_length=64, unique=True, editable=False)
    name = models.CharField(_("name"), max_length=MAX_NAME_LENGTH, blank=True)
    members = models.ManyToManyField(
        settings.AUTH_USER_MODEL,
        blank=True,
        through="Membership",
        related_name="webhook_tenants",
        verbose_name=_("members"),
    )

    # Set by `tenants.with_current_names` where the name alone would mislead.
    label = ""

    objects = TenantQuerySet.as_manager()

    class Meta:
        base_manager_name = "objects"
        verbose_name = _("tenant")
        verbose_name_plural = _("tenants")

    def __str__(self) -> str:
        return self.label or self.name or self.key or gettext("Default")

    def save(self, *args: Any, **kwargs: Any) -> None:
        self.digest = digest(self.key)
        super().save(*args, **kwargs)
