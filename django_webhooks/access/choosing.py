"""The tenants that an actor can choose from, and the one that they mean by a key."""

from django.core.exceptions import ValidationError
from django.db.models import Q
from django.utils.translation import gettext as _

from django_webhooks.access.actors import Actor
from django_webhooks.models import Tenant
from django_webhooks.models.tenant import DEFAULT_KEY, MAX_KEY_LENGTH, TenantQuerySet
from django_webhooks.tenants import keys, names

MAX_CHOICES = 100


def tenant_choices(
    actor: Actor, permission: str | None = "add_subscription", search: str = ""
) -> list[Tenant]:
    """By name. A superuser also gets the host's objects that have no row yet, unsaved."""
    text = " ".join(search.replace("\0", "").split())
    rows = actor.tenants(permission).filter(Q(name__icontains=text) | Q(key__icontains=text))
    found = {row.key: row for row in rows.order_by("-pk")[:MAX_CHOICES]}
    if actor.rights is None:
        new = [keys.unsaved(each) for each in names.search_host(text, MAX_CHOICES)]
        new += [] if text else [keys.unsaved(None)]
        stored = Tenant.objects.with_keys(*(row.key for row in new))
        found |= {row.key: row for row in [*new, *stored]}
    named = names.with_current_names(found.values())
    return sorted(named, key=lambda row: (row.key != DEFAULT_KEY, str(row).casefold()))[
        :MAX_CHOICES
    ]


def find_tenant(actor: Actor, key: str | None) -> Tenant:
    """With None, their only tenant. A superuser may name a new one, which comes back unsaved."""
    if key is None:
        return _only_tenant(actor)
    if found := with_key(actor.tenants(), key):
        return found
    if actor.rights is not None:
        raise ValidationError({"tenant": _("Name a tenant that you manage.")})
    return new_tenant(key.strip())


def lock_tenant(tenant: Tenant) -> Tenant:
    """A saved row is found by its id, since its key may have passed to another tenant."""
    if tenant.pk is None:
        return keys.lock(tenant)
    return Tenant.objects.select_for_update().get(pk=tenant.pk)


def with_key(among: TenantQuerySet, key: str) -> Tenant | None:
    # Keys compare exactly, so spaces are taken for a slip only if no key has them.
    return among.with_keys(key).first() or among.with_keys(key.strip()).first()


def new_tenant(key: str) -> Tenant:
    try:
        row = keys.unsaved(key or None)
    except ValueError:
        message = _("A tenant's key is 1 to %d printable characters.") % MAX_KEY_LENGTH
        raise ValidationError({"tenant": message}) from None
    found = keys.host_objects([key]).get(key)
    return keys.unsaved(found) if found else row


def _only_tenant(actor: Actor) -> Tenant:
    own = list(actor.tenants()[:2])
    if actor.rights is None and all(row.key != DEFAULT_KEY for row in own):
        own.append(keys.unsaved(None))
    if len(own) > 1:
        raise ValidationError({"tenant": _("You manage several tenants. Name one.")})
    if not own:
        raise ValidationError({"tenant": _("Name a tenant that you manage.")})
    return own[0]
