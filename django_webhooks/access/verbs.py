"""All that an actor can do. Admin, portal and API call these, and nothing below them.

Each verb checks the actor's rights, acts and records in one transaction. It raises
`PermissionDenied` or `ValidationError`, and then changes nothing.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from itertools import islice
from typing import Any

from django.core.exceptions import PermissionDenied, ValidationError
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from django_webhooks import deliveries, subscriptions
from django_webhooks.access import makers, portal_links, tokens
from django_webhooks.access.actors import Actor
from django_webhooks.access.audit import dates, record
from django_webhooks.access.choosing import find_tenant, lock_tenant
from django_webhooks.access.leaving import known_to
from django_webhooks.access.roles import MANAGE_ACCESS, clean_role
from django_webhooks.models import (
    Action,
    ApiKey,
    BulkResend,
    Delivery,
    Membership,
    PortalLink,
    Secret,
    Subscription,
    Tenant,
    database,
)
from django_webhooks.models.tokens import Token
from django_webhooks.subscriptions.backfilling import prepare_backfill

CHANGE = "change_subscription"
RESEND = "resend_delivery"
MAX_IDS_NAMED = 10

Refused = Mapping[str, list[str]] | None


@dataclass(frozen=True)
class Replaced:
    """The new values, which are shown this once. Each is None if the subscription has none."""

    secret: str | None = field(repr=False)
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)


@dataclass(frozen=True)
class Rotated:
    """The new values, which are shown this once."""

    secrets: list[tuple[Subscription, str]] = field(default_factory=list, repr=False)
    credentials: list[tuple[Subscription, subscriptions.Credentials]] = field(
        default_factory=list, repr=False
    )


@dataclass(frozen=True)
class CreatedKey:
    """A new key, with the secret that is shown this once."""

    key: ApiKey
    secret: str = field(repr=False)


@dataclass(frozen=True)
class CreatedLink:
    link: PortalLink
    url: str = field(repr=False)


@sensitive_variables()
def subscribe(
    actor: Actor, tenant: Tenant | str | None = None, *, errors: Refused = None, **options: Any
) -> subscriptions.Subscribed:
    """`tenant` may be a key, or None for the actor's only tenant.

    `errors` are those that the caller has found, by field. They are raised with all the others.
    """
    actor.require("add_subscription")
    found = dict(errors or {})
    with _collecting(found):
        row = tenant if isinstance(tenant, Tenant) else find_tenant(actor, tenant)
    with _collecting(found):
        if "tenant" in found:
            subscriptions.prepare_subscribe(**options)
        else:
            actor.require("add_subscription", row)
            save = subscriptions.prepare_subscribe(tenant=row, self_service=True, **options)
    if found:
        raise ValidationError(found)
    with database.atomic():
        made = save()
        if made.created:
            record(actor, made.subscription, Action.CREATED)
    return made


@sensitive_variables()
def update(
    actor: Actor, subscription: Subscription, *, errors: Refused = None, **changes: Any
) -> subscriptions.Changed:
    """`errors` are as for `subscribe`."""
    actor.require(CHANGE, subscription.tenant_id)
    found = dict(errors or {})
    save = subscriptions.prepare_update(subscription, **changes)
    with database.atomic():
        with _collecting(found):
            changed = save()
        if found:
            raise ValidationError(found)
        if changed.fields:
            record(actor, subscription, Action.CHANGED, fields=list(changed.fields))
        if changed.secret and subscription.get_profile().rotates_with_url:
            record(actor, subscription, Action.SAVED_URL)
    return changed


def delete(actor: Actor, subscription: Subscription) -> None:
    with _acting(actor, subscription, "delete_subscription"):
        subscriptions.delete(subscription)
        record(actor, subscription, Action.DELETED)


def pause(actor: Actor, subscription: Subscription) -> None:
    with _acting(actor, subscription, CHANGE):
        subscriptions.pause(subscription)
        record(actor, subscription, Action.PAUSED)


def resume(actor: Actor, subscription: Subscription) -> None:
    with _acting(actor, subscription, CHANGE):
        subscriptions.resume(subscription)
        record(actor, subscription, Action.RESUMED)


def reactivate(actor: Actor, subscription: Subscription) -> None:
    with _acting(actor, subscription, CHANGE):
        subscriptions.reactivate(subscription)
        record(actor, subscription, Action.REACTIVATED)


def clear_queue(actor: Actor, subscription: Subscription, **counted: Any) -> int:
    with _acting(actor, subscription, CHANGE):
        count = subscriptions.clear_queue(subscription, **counted)
        record(actor, subscription, Action.CLEARED_QUEUE, count=count)
    return count


def resend_failed(
    actor: Actor,
    subscription: Subscription,
    since: datetime | None = None,
    until: datetime | None = None,
    *,
    reactivate: bool = False,
    **options: Any,
) -> BulkResend:
    with _acting(actor, subscription, RESEND, *[CHANGE] * reactivate):
        job = deliveries.resend_failed(subscription, since, until, reactivate=reactivate, **options)
        action = Action.REACTIVATED_AND_RESENT if reactivate else Action.RESENT_MISSING
        record(actor, subscription, action, count=job.total, **dates(since, until))
    return job


def backfill(
    actor: Actor,
    subscription: Subscription,
    since: datetime | None = None,
    until: datetime | None = None,
    **counted: Any,
) -> BulkResend:
    actor.require(RESEND, subscription.tenant_id)
    start = prepare_backfill(subscription, since, until, **counted)
    with database.atomic():
        job = start()
        action = Action.BACKFILLED if job.is_total_final else Action.BACKFILLED_MANY
        record(actor, subscription, action, count=job.total, **dates(since, until))
    return job


def resend(actor: Actor, chosen: Iterable[Delivery]) -> int:
    # One more than the limit, so that `deliveries.resend` refuses an oversized selection.
    rows = list(islice(chosen, deliveries.MAX_SELECTION + 1))
    ids = defaultdict(list)
    for delivery in rows:
        actor.require(RESEND, delivery.tenant_id)
        ids[delivery.subscription_id].append(str(delivery.uuid))
    with database.atomic():
        count = deliveries.resend(rows)
        for subscription in Subscription.objects.filter(pk__in=ids):
            own = ids[subscription.pk]
            named = own[:MAX_IDS_NAMED] + ["…"] * (len(own) > MAX_IDS_NAMED)
            record(actor, subscription, Action.RESENT, count=len(own), ids=", ".join(named))
    return count


def send_test(actor: Actor, subscription: Subscription, type: str | None = None) -> Delivery:
    with _acting(actor, subscription, CHANGE):
        delivery = deliveries.send_test(subscription, type)
        record(actor, subscription, Action.SENT_TEST)
    return delivery


@sensitive_variables()
def rotate_secret(actor: Actor, subscription: Subscription, *, revoke: bool = False) -> str:
    with _acting(actor, subscription, CHANGE):
        secret = subscriptions.rotate_secret(subscription, revoke=revoke)
        for affected in subscriptions.sharing_secret(subscription):
            record(actor, affected, Action.ROTATED_SECRET)
    return secret


@sensitive_variables()
def reveal_secret(actor: Actor, subscription: Subscription) -> str:
    with _acting(actor, subscription, "reveal_secret"):
        secret = subscriptions.reveal_secret(subscription)
        record(actor, subscription, Action.REVEALED_SECRET)
    return secret


@sensitive_variables()
def rotate_credentials(actor: Actor, subscription: Subscription) -> subscriptions.Credentials:
    with _acting(actor, subscription, CHANGE):
        credentials = subscriptions.rotate_credentials(subscription)
        record(actor, subscription, Action.ROTATED_CREDENTIALS)
    return credentials


@sensitive_variables()
def replace_secrets(actor: Actor, subscription: Subscription) -> Replaced:
    """After a leak: the signing secret and the polling `client_secret`, both with no overlap."""
    with _acting(actor, subscription, CHANGE):
        profile = subscription.get_profile()
        signs = Secret.objects.of(subscription).exists()
        if not signs and not profile.polling:
            raise ValidationError(_("This profile has no secret."))
        secret = rotate_secret(actor, subscription, revoke=True) if signs else None
        if not profile.polling:
            return Replaced(secret)
        # In some profiles the two are one value, which must be rotated only once.
        if secret and profile.signs_with_client_secret:
            return Replaced(secret, str(subscription.client_id), secret)
        return Replaced(secret, *rotate_credentials(actor, subscription))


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
                rotated.secrets.append((each, rotate_secret(actor, each, revoke=True)))
            for each in known.credentials:
                rotated.credentials.append((each, rotate_credentials(actor, each)))
            for key in known.api_keys:
                revoke_api_key(actor, key)
        if Membership.objects.filter(tenant=tenant, user=user.pk).delete()[0]:
            record(actor, tenant, Action.REMOVED_MEMBER, user=str(user.get_username()))
    return rotated


@sensitive_variables()
def create_api_key(
    actor: Actor,
    tenant: Tenant,
    role: str = "manager",
    name: str = "",
    expires: tokens.Expiry = None,
) -> CreatedKey:
    columns = tokens.columns(actor, tenant, role, name, expires)
    secret = tokens.new_token(tokens.KEY_PREFIX)
    with database.atomic():
        key = ApiKey.objects.create(
            tenant=makers.lock_for_making(actor, tenant),
            token_hash=tokens.hash_of(secret),
            hint=f"{tokens.KEY_PREFIX}…{secret[-4:]}",
            **columns,
        )
        record(actor, key.tenant, Action.CREATED_KEY, name=str(key), role=key.role)
    return CreatedKey(key, secret)


@sensitive_variables()
def create_portal_link(
    actor: Actor,
    tenant: Tenant,
    role: str = "manager",
    name: str = "",
    expires: tokens.Expiry = None,
) -> CreatedLink:
    life = portal_links.LINK_LIFE if expires is None else expires
    columns = tokens.columns(actor, tenant, role, name, life)
    token = tokens.new_token("whl_")
    url = portal_links.url_of(token)
    with database.atomic():
        row = makers.lock_for_making(actor, tenant)
        link = PortalLink.objects.create(
            tenant=row, token_hash=tokens.hash_of(token), not_after=actor.expires_at, **columns
        )
        record(actor, row, Action.CREATED_LINK, name=str(link), role=link.role)
        PortalLink.objects.filter(tenant=row).spent().delete()
    return CreatedLink(link, url)


def revoke_api_key(actor: Actor, key: ApiKey) -> None:
    """Also revokes all that was made through it."""
    _revoke(actor, key)


def revoke_portal_link(actor: Actor, link: PortalLink) -> None:
    """Also ends its session, and revokes all that was made through it."""
    _revoke(actor, link)


def _revoke(actor: Actor, token: Token) -> None:
    actor.require(MANAGE_ACCESS, token.tenant_id)
    with database.atomic():
        tenant = lock_tenant(token.tenant)
        for each in [token, *makers.made_through(token)]:
            action = Action.REVOKED_KEY if isinstance(each, ApiKey) else Action.REVOKED_LINK
            if makers.MODELS[each.kind].objects.filter(pk=each.pk).delete()[0]:
                record(actor, tenant, action, name=str(each))


def _require_superuser(actor: Actor) -> None:
    if not actor.is_superuser:
        raise PermissionDenied(_("Only a superuser manages tenants and their members."))


def _make_staff(user: Any) -> None:
    if "is_staff" not in {field.name for field in user._meta.concrete_fields}:
        message = _("This user model decides by itself who is staff. Make the user staff first.")
        raise ValidationError(message, code="not_staff")
    user.is_staff = True
    user.save(update_fields=["is_staff"])


@contextmanager
def _acting(actor: Actor, subscription: Subscription, *permissions: str) -> Iterator[None]:
    for permission in permissions:
        actor.require(permission, subscription.tenant_id)
    with database.atomic():
        yield


@contextmanager
def _collecting(errors: dict[str, Any]) -> Iterator[None]:
    """Adds the errors of fields that have none yet. A refusal of the whole request passes."""
    try:
        yield
    except ValidationError as error:
        if not hasattr(error, "error_dict"):
            raise
        for name, causes in error.error_dict.items():
            errors.setdefault(name, causes)
