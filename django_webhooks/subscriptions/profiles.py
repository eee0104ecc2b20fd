"""Which profiles a tenant may choose from."""

from collections.abc import Sequence

from django.core.exceptions import ValidationError
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _

from django_webhooks import registry, tenants
from django_webhooks.conf import conf
from django_webhooks.models import Tenant


def profiles_for(tenant: tenants.TenantLike | None) -> list[str]:
    """The profiles that carry an event type and that `PROFILES_FOR_TENANT` allows, in its order."""
    names = list(conf.profiles)
    if conf.profiles_for_tenant:
        key = tenants.key_of(tenant)
        row = Tenant.objects.with_keys(key).first() or Tenant(key=key)
        chosen = import_string(conf.profiles_for_tenant)(row) or ()
        names = [chosen] if isinstance(chosen, str) else list(chosen)
    return [name for name in names if name in conf.profiles and registry.carried_by(name)]


def clean_profile(name: str | None, offered: Sequence[str] | None = None) -> str:
    """The profile of this name, or else the first, among those offered or all configured."""
    offered = list(conf.profiles) if offered is None else offered
    if not offered:
        raise ValidationError(_("No profile has events for this tenant. Tell the operator."))
    if name is None:
        return offered[0]
    for known in offered:
        if known.lower() == name.strip().lower():
            return known
    raise ValidationError(_("Choose one of these profiles: %s.") % ", ".join(offered))
