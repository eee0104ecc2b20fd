"""What a member who leaves a tenant takes with them."""

from dataclasses import dataclass
from typing import Any

from django_webhooks.access import makers, members
from django_webhooks.conf import conf
from django_webhooks.models import (
    ActorKind,
    ApiKey,
    AuditEntry,
    Membership,
    Role,
    Secret,
    Subscription,
    Tenant,
)
from django_webhooks.models.tokens import Token


@dataclass(frozen=True)
class Known:
    """What a member could still use after leaving, and the warnings that go to them."""

    # One subscription for each signing secret.
    secrets: list[Subscription]
    credentials: list[Subscription]
    api_keys: list[ApiKey]
    # Those that were made through these keys, and so outlive the member too.
    links: list[Token]
    contacts: list[Subscription]
    successor: str


def known_to(user: Any, tenant: Tenant) -> Known:
    """Whoever may change a subscription may have seen any of its secrets."""
    live = Subscription.objects.live().filter(tenant=tenant, profile__in=conf.profiles)
    exposed = list(live.order_by("pk")) if _could_see_secrets(user, tenant) else []
    stored = set(Secret.objects.filter(tenant=tenant).values_list("profile", "subscription"))
    by_secret: dict[tuple[str, int | None], Subscription] = {}
    for each in exposed:
        owner = None if each.get_profile().secret_per_tenant else each.pk
        by_secret.setdefault((each.profile, owner), each)
    # In some profiles the two are one value, which must be rotated only once.
    polling = [each for each in exposed if not each.get_profile().signs_with_client_secret]
    keys = list(ApiKey.objects.current().filter(tenant=tenant, creator_id=str(user.pk)))
    made = dict.fromkeys(each for key in keys for each in makers.made_through(key))
    return Known(
        secrets=[each for scope, each in by_secret.items() if scope in stored],
        credentials=[each for each in polling if each.client_id],
        api_keys=keys,
        links=[each for each in made if each.kind == ActorKind.PORTAL_LINK and not each.is_expired],
        contacts=list(members.contact_for(user, tenant)),
        successor=members.successor_of(user, tenant),
    )


def _could_see_secrets(user: Any, tenant: Tenant) -> bool:
    # They may have had a stronger role once, or be deactivated by now.
    acted = AuditEntry.objects.filter(
        tenant=tenant, actor_kind=ActorKind.USER, actor_id=str(user.pk)
    )
    viewer = Membership.objects.filter(tenant=tenant, user=user.pk, role=Role.VIEWER)
    return acted.exists() or not viewer.exists()
