"""What a key or a link owes to whoever made it. These are all the rules:

- A link and its session never hold more than their maker holds now.
- Revoking a key or a link revokes all that was made through it. Mere expiry does not.
- A key belongs to its tenant. It keeps its role, whatever becomes of the member who made it.
"""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db.models import Q
from django.db.models.signals import post_delete
from django.dispatch import receiver
from django.utils.translation import gettext as _

from django_webhooks.access.actors import NO_RIGHTS, Actor, Rights
from django_webhooks.access.choosing import lock_tenant
from django_webhooks.access.roles import permissions_of, weaker
from django_webhooks.access.users import actor_again
from django_webhooks.conf import conf
from django_webhooks.models import (
    ApiKey,
    Membership,
    PortalLink,
    Tenant,
)
from django_webhooks.models.tokens import Token

MODELS: dict[str, type[ApiKey | PortalLink]] = {model.kind: model for model in (ApiKey, PortalLink)}


def rights_of(token: Token, find_actor: Callable[[str, str], Actor] = actor_again) -> Rights:
    """What the key or link holds now, expired or not."""
    rights = _own_rights(token)
    while isinstance(token, PortalLink) and token.maker_kind in MODELS:
        maker = _find(token.maker_kind, token.maker_id)
        if maker is None:
            return NO_RIGHTS
        rights = _common(rights, _own_rights(maker))
        token = maker
    if isinstance(token, PortalLink) and token.creator_id:
        person = find_actor(token.maker_kind, token.creator_id)
        return _common(rights, person.rights_in(token.tenant_id))
    return rights


def rights_of_each(links: Iterable[PortalLink]) -> dict[PortalLink, Rights]:
    """Reads each member's rights only once."""
    find_actor = cache(actor_again)
    return {link: rights_of(link, find_actor) for link in links}


def lock_for_making(actor: Actor, tenant: Tenant) -> Tenant:
    """Revoking takes this lock too, so nothing that a key or link is making can escape it."""
    row = lock_tenant(tenant)
    if actor.kind in MODELS and _find(actor.kind, actor.id) is None:
        raise PermissionDenied(_("Your access has just been revoked."))
    return row


def columns_of_maker(actor: Actor) -> dict[str, Any]:
    return {
        "created_by": actor.name[:255],
        "creator_id": actor.user_id,
        "maker_kind": actor.kind,
        "maker_id": int(actor.id) if actor.kind in MODELS else None,
    }


def made_through(token: Token) -> list[Token]:
    """The keys and links that it made, then those that these made, and so on."""
    found: list[Token] = []
    makers = [token]
    while makers:
        condition = Q()
        for kind in MODELS:
            ids = [maker.pk for maker in makers if maker.kind == kind]
            condition |= Q(maker_kind=kind, maker_id__in=ids)
        makers = [
            made
            for model in MODELS.values()
            for made in model.objects.filter(condition, tenant=token.tenant_id).order_by("pk")
        ]
        found += makers
    return found


@receiver(post_delete, sender=Membership)
def _end_links_for_good(instance: Membership, **kwargs: Any) -> None:
    """A former member's links hold nothing. This keeps a later grant from reviving them."""
    # Where the host decides who has access, a membership only holds the role.
    if conf.tenants_for_user:
        return
    links = PortalLink.objects.current().filter(tenant=instance.tenant_id)
    held = rights_of_each(links.filter(creator_id=str(instance.user_id)))
    links.filter(pk__in=[link.pk for link in held if not held[link].permissions]).end()


def _find(kind: str, pk: Any) -> Token | None:
    return MODELS[kind].objects.filter(pk=pk).first()


def _own_rights(token: Token) -> Rights:
    return Rights(token.role, permissions_of(token.role))


def _common(first: Rights, second: Rights) -> Rights:
    return Rights(weaker(first.role, second.role), first.permissions & second.permissions)
