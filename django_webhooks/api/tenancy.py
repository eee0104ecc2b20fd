"""The tenant that a caller means by a key."""

from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from django_webhooks.models import Tenant
from django_webhooks.models.tenant import MAX_KEY_LENGTH, TenantQuerySet
from django_webhooks.tenants import TenantLike, choices_for, key_of


def find_tenant(among: TenantQuerySet, key: str) -> Tenant | None:
    # Keys compare exactly, so spaces are taken for a slip only if no key has them.
    return among.with_keys(key).first() or among.with_keys(key.strip()).first()


def owner(user: Any, key: str | None) -> TenantLike:
    """The tenant of a subscription that this user creates."""
    choices = choices_for(user)
    if key is None:
        own = list(choices[:2])
        if len(own) > 1:
            raise ValidationError({"tenant": _("You manage several tenants. Name one.")})
        if own:
            return own[0]
    elif tenant := find_tenant(choices, key):
        return tenant
    elif getattr(user, "is_superuser", False):
        return _new_key(key.strip())
    raise ValidationError({"tenant": _("Name a tenant that you manage.")})


def _new_key(key: str) -> str:
    try:
        return key_of(key)
    except ValueError:
        message = _("A tenant's key is 1 to %d printable characters.") % MAX_KEY_LENGTH
        raise ValidationError({"tenant": message}) from None
