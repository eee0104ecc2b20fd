"""Letting users into a tenant, and out of it."""

from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from django_webhooks import subscriptions
from django_webhooks.access import makers, operations
from django_webhooks.access.actors import Actor
from django_webhooks.access.audit import record
from django_webhooks.access.choosing import find_tenant, lock_tenant
from django_webhooks.access.roles import clean_role
from django_webhooks.conf import conf
from django_webhooks.models import (
    Action,
    ActorKind,
    ApiKey,
    AuditEntry,
    Membership,
    Role,
    Secret,
    Subscription,
    Tenant,
    database,
)
from django_webhooks.models.tokens import Token
from django_webhooks.tenants import members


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


@dataclass(frozen=True)
class Rotated:
    """The new values, which are shown this once."""

    secrets: list[tuple[Subscription, str]] = field(default_factory=list, repr=False)
    credentials: list[tuple[Subscription, subscriptions.Credentials]] = field(
        default_factory=list, repr=False
    )


def add_tenant(actor: Actor, key: str) -> Tenant:
    _require_superuser(actor)
    with database.atomic():
        return lock_tenant(find_tenant(actor, key))


def grant(
    actor: Actor, user: Any, tenant: Tenant, role: str = "manager", staff: bool = False
) -> Tenant:
    """With `staff`, the user is also made staff, which opens the admin."""
    _require_superuser(actor)
    role = clean_role(role)
    if not user.is_active:
        message = _("This user is inactive. Activate the account first.")
        raise ValidationError({"user": ValidationError(message, code="inactive")})
    with database.atomic():
        row = lock_tenant(tenant)
        if staff and not getattr(user, "is_staff", True):
            _make_staff(user)
        values = {"role": role, "kept_permissions": None}
        before = Membership.objects.filter(tenant=row, user=user.pk).values(*values).first()
        if before != values:
            Membership.objects.update_or_create(values, tenant=row, user_id=user.pk)
            record(actor, row, Action.GRANTED, user=str(user.get_username()), role=role)
    return row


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


@sensitive_variables()
def remove_member(actor: Actor, user: Any, tenant: Tenant, *, rotate: bool = False) -> Rotated:
    """With `rotate`, all that `known_to` lists stops working too."""
    _require_superuser(actor)
    rotated = Rotated()
    with database.atomic():
        lock_tenant(tenant)
        if rotate:
            known = known_to(user, tenant)
            for each in known.secrets:
                rotated.secrets.append((each, operations.rotate_secret(actor, each, revoke=True)))
            for each in known.credentials:
                rotated.credentials.append((each, operations.rotate_credentials(actor, each)))
            for key in known.api_keys:
                makers.revoke(actor, key)
        if Membership.objects.filter(tenant=tenant, user=user.pk).delete()[0]:
            record(actor, tenant, Action.REMOVED_MEMBER, user=str(user.get_username()))
    return rotated


def _require_superuser(actor: Actor) -> None:
    if not actor.is_superuser:
        raise PermissionDenied(_("Only a superuser manages tenants and their members."))


def _could_see_secrets(user: Any, tenant: Tenant) -> bool:
    # They may have had a stronger role once, or be deactivated by now.
    acted = AuditEntry.objects.filter(
        tenant=tenant, actor_kind=ActorKind.USER, actor_id=str(user.pk)
    )
    viewer = Membership.objects.filter(tenant=tenant, user=user.pk, role=Role.VIEWER)
    return acted.exists() or not viewer.exists()


def _make_staff(user: Any) -> None:
    if "is_staff" not in {field.name for field in user._meta.concrete_fields}:
        message = _("This user model decides by itself who is staff. Make the user staff first.")
        raise ValidationError(message, code="not_staff")
    user.is_staff = True
    user.save(update_fields=["is_staff"])
