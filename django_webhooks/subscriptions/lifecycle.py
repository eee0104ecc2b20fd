"""Creating, changing and deleting subscriptions."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.db.models import F
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from django_webhooks import tenants
from django_webhooks.conf import conf
from django_webhooks.models import (
    AT_ONCE,
    Endpoint,
    Mode,
    Secret,
    Status,
    Subscription,
    Tenant,
    clock,
    database,
)
from django_webhooks.models.tenant import digest
from django_webhooks.subscriptions import credentials, secrets, validation
from django_webhooks.subscriptions.locking import changing
from django_webhooks.subscriptions.profiles import clean_profile, profiles_for
from django_webhooks.transport.addresses import Network

NEVER = datetime(9000, 1, 1, tzinfo=UTC)
# The fields that say where a request goes and how it is authenticated.
TARGET = {"url", "headers"}
# The fields whose valid values depend on the profile.
BY_PROFILE = {"mode", "events", "headers"}


@dataclass(frozen=True)
class Subscribed:
    """A new subscription, with the values that are shown this once."""

    subscription: Subscription
    secret: str | None = field(repr=False)
    client_id: str | None
    client_secret: str | None = field(repr=False)


@dataclass(frozen=True)
class Changed:
    """The fields whose value changed, and the side effects that the user must be told of."""

    secret: str | None = field(repr=False)
    dropped_headers: Sequence[str]
    fields: Sequence[str] = ()


@sensitive_variables()
def subscribe(
    *,
    tenant: tenants.TenantLike | None = None,
    url: str | None = None,
    profile: str | None = None,
    mode: str = "WEBHOOK",
    events: Sequence[str] = ("*",),
    **options: Any,
) -> Subscribed:
    """Creates a subscription. `options` are those of `update` and `prepare_subscribe`."""
    return prepare_subscribe(
        tenant=tenant, url=url, profile=profile, mode=mode, events=events, **options
    )()


@sensitive_variables()
def prepare_subscribe(
    *,
    tenant: tenants.TenantLike | None = None,
    profile: str | None = None,
    self_service: bool = False,
    allowed_networks: Sequence[Network] = (),
    **options: Any,
) -> Callable[[], Subscribed]:
    """Validates, and returns the function that saves, so that no transaction waits for the DNS.

    `self_service` is for requests by a tenant's own users, who are held to `profiles_for` and
    `SUBSCRIPTIONS_PER_TENANT`. `allowed_networks` is for a caller that delivers by itself.
    """
    errors = validation.Errors()
    offered = profiles_for(tenant) if self_service else list(conf.profiles)
    # With a bad profile, the other fields are checked against the default one.
    subscription = Subscription(profile=[*offered, conf.default_profile][0])
    with errors.of("profile"):
        subscription.profile = clean_profile(profile, offered)
    subscription.language = get_language() or ""
    subscription.accepts_any_data = subscription.get_profile().accepts_any_data
    options = validation.vet(subscription, {"events": ["*"], **options}, errors, allowed_networks)
    validation.apply(subscription, options, errors)
    if "profile" in errors:
        errors = validation.Errors({k: v for k, v in errors.items() if k not in BY_PROFILE})
    errors.raise_any()
    return partial(_create, subscription, tenant, self_service=self_service)


@sensitive_variables()
def update(subscription: Subscription, **changes: Any) -> Changed:
    """Changes what is given, and nothing else.

    Takes `url`, `mode`, `events`, `description`, `headers`, `max_in_flight`, `rate_limit`,
    `ordered`, `contact_email` and `language`. Where the profile says so, giving `url` rotates the
    secret even if the URL is the same. With `seen`, a `snapshot` from when a form was opened, it
    refuses to overwrite a field that someone else has changed since.
    """
    return prepare_update(subscription, **changes)()


@sensitive_variables()
def prepare_update(
    subscription: Subscription, *, seen: str | None = None, **changes: Any
) -> Callable[[], Changed]:
    """Asks the DNS, and returns the function that does the rest of `update`."""
    errors = validation.Errors()
    changes = validation.vet(subscription, changes, errors)
    return partial(_change, subscription, changes, errors, seen)


def snapshot(subscription: Subscription) -> str:
    """A digest of each field, for a form to send back as `seen`."""
    return " ".join(_digests(subscription).values())


def delete(subscription: Subscription) -> None:
    """Stops it at once. Its history, which may be huge, is purged in the background."""
    with changing(subscription) as endpoint:
        subscription.deleted_at = clock.now()
        endpoint.worker, endpoint.leased_until = "", NEVER
        subscription.encrypted_url = subscription.encrypted_headers = ""
        subscription.client_id, subscription.client_secret_hash = None, ""
        Secret.objects.filter(subscription=subscription).delete()


@sensitive_variables()
def _create(
    subscription: Subscription, tenant: tenants.TenantLike | None, *, self_service: bool
) -> Subscribed:
    issued = credentials.issue(subscription) if subscription.get_profile().polling else None
    with database.atomic():
        subscription.tenant = tenants.lock(tenant)
        if self_service:
            _check_room(subscription.tenant)
        subscription.save()
        Endpoint.objects.create(
            subscription=subscription, leased_until=AT_ONCE, confirmed=not subscription.pushes
        )
        secret = secrets.issue_first(subscription)
    return Subscribed(subscription, secret, *(issued or (None, None)))


@sensitive_variables()
def _change(
    subscription: Subscription, changes: dict[str, Any], errors: validation.Errors, seen: str | None
) -> Changed:
    with changing(subscription) as endpoint:
        before, pushed = _digests(subscription), subscription.pushes
        dropped = validation.apply(subscription, changes, errors)
        changed = [name for name, now in _digests(subscription).items() if now != before[name]]
        for name in changed:
            if seen is not None and name in changes and before[name] not in seen.split():
                message = _("Someone else changed this meanwhile. Save again to replace it.")
                errors.setdefault(name, ValidationError(message, code="conflict"))
        errors.raise_any()
        if "url" in changed or pushed != subscription.pushes:
            # The old URL's record says nothing of the new one, and must not disable it.
            endpoint.reset_health()
        _refit_queue(subscription, endpoint, set(changed))
        if changes.get("url") and subscription.get_profile().rotates_with_url:
            secret: str | None = secrets.replace(subscription)
        else:
            secret = secrets.issue_first(subscription) if "url" in changes else None
        return Changed(secret, dropped, changed)


def _check_room(tenant: Tenant) -> None:
    limit = conf.subscriptions_per_tenant
    if Subscription.objects.live().filter(tenant=tenant).count() >= limit:
        message = _("The limit is %d subscriptions. Delete one to make room.") % limit
        raise ValidationError({"tenant": ValidationError(message, code="limit")})


def _digests(subscription: Subscription) -> dict[str, str]:
    return {
        name: digest(name, str(getattr(subscription, column)))[:12]
        for name, column in validation.COLUMNS.items()
    }


def _refit_queue(subscription: Subscription, endpoint: Endpoint, changed: set[str]) -> None:
    if not changed & {*TARGET, "ordered", "mode"}:
        return
    endpoint.resume_at = None
    retrying = subscription.deliveries.filter(due_at__gt=AT_ONCE, failures__gt=0)
    if subscription.mode == Mode.POLLING:
        subscription.deliveries.all().dequeue(Status.POLLING)
    elif changed & TARGET:
        # The change may be the fix, so what waits for a retry starts afresh, in its first order.
        retrying.update(due_at=F("created_at"), failures=0)
    elif subscription.ordered:
        retrying.update(due_at=F("created_at"))
