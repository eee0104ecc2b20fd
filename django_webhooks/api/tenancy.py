"""The tenant that a caller means by a key."""

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _

from django_webhooks.models import Tenant
from django_webhooks.models.tenant import MAX_KEY_LENGTH
from django_webhooks.tenants import Scope, TenantLike, key_of


def find_tenant(scope: Scope, key: str) -> Tenant | None:
    # Keys compare exactly, so spaces are taken for a slip only if no key has them.
    return scope.tenants.with_keys(key).first() or scope.tenants.with_keys(key.strip()).first()


def owner(scope: Scope, key: str | None, *, may_be_new: bool) -> TenantLike | None:
    """The tenant of a new subscription. None is the default tenant."""
    if key is None:
        own = list(scope.tenants[:2])
        if len(own) > 1:
            raise ValidationError({"tenant": _("You manage several tenants. Name one.")})
        tenant = own[0] if own else None
    else:
        tenant = find_tenant(scope, key)
    if tenant:
        return tenant
    if not may_be_new:
        raise ValidationError({"tenant": _("Name a tenant that you manage.")})
    try:
        return key_of(key.strip()) if key and key.strip() else None
    except ValueError:
        message = _("A tenant's key is 1 to %d printable characters.") % MAX_KEY_LENGTH
        raise ValidationError({"tenant": message}) from None
