"""Which profiles and event types a tenant may choose from."""

from collections.abc import Collection, Iterable, Sequence

from django.core.exceptions import ValidationError
from django.utils.module_loading import import_string
from django.utils.translation import gettext as _

from django_webhooks import registry, tenants
from django_webhooks.conf import conf
from django_webhooks.models import Subscription, Tenant


def profiles_for(tenant: tenants.TenantLike | None) -> list[str]:
    """The profiles that carry an event type and that `PROFILES_FOR_TENANT` allows, in its order."""
    if not conf.profiles_for_tenant:
        return _usable(conf.profiles)
    key = tenants.key_of(tenant)
    return _chosen_for(Tenant.objects.with_keys(key).first() or Tenant(key=key))


def types_on_offer(tenant_ids: Collection[int]) -> dict[int, frozenset[str]]:
    """For each tenant, the types of the profiles that are offered to it or that it uses."""
    if conf.profiles_for_tenant:
        rows = Tenant.objects.filter(pk__in=tenant_ids)
        offered = {row.pk: _types_of(_chosen_for(row)) for row in rows}
    else:
        offered = dict.fromkeys(tenant_ids, _types_of(conf.profiles))
    partial = [pk for pk, names in offered.items() if len(names) < len(registry.declarations)]
    used = Subscription.objects.live().filter(tenant__in=partial)
    uses = used.values_list("tenant", "profile", "accepts_any_data").distinct()
    for pk, profile, any_data in uses:
        offered[pk] = offered[pk].union(registry.names_fitting(profile, any_data))
    return offered


def _chosen_for(tenant: Tenant) -> list[str]:
    assert conf.profiles_for_tenant
    chosen = import_string(conf.profiles_for_tenant)(tenant) or ()
    return _usable([chosen] if isinstance(chosen, str) else chosen)


def _usable(names: Iterable[str]) -> list[str]:
    return [name for name in names if name in conf.profiles and registry.carried_by(name)]


def _types_of(profiles: Iterable[str]) -> frozenset[str]:
    return frozenset(type_.name for name in profiles for type_ in registry.carried_by(name))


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
