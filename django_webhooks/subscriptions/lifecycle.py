"""Creating, changing and deleting subscriptions."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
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
from django_webhooks.subscriptions import credentials, secrets, validation
from django_webhooks.subscriptions.locking import changing
from django_webhooks.transport.addresses import Network

NEVER = datetime(9000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Subscribed:
    """A new subscription, with the values that are shown this once."""

    subscription: Subscription
    secret: str | None = field(repr=False)
    client_id: str | None
    client_secret: str | None = field(repr=False)


@dataclass(frozen=True)
class Changed:
    """What a change did beyond what was asked, which the user must be told."""

    secret: str | None = field(repr=False)
    dropped_headers: Sequence[str]


@sensitive_variables()
def subscribe(
    *,
    tenant: tenants.TenantLike | None = None,
    url: str | None = None,
    profile: str | None = None,
    mode: str = "WEBHOOK",
    events: Sequence[str] = ("*",),
    self_service: bool = False,
    allowed_networks: Sequence[Network] = (),
    **options: Any,
) -> Subscribed:
    """Creates a subscription. `options` are those of `update`.

    `self_service` is for requests by a tenant's own users, whom `SUBSCRIPTIONS_PER_TENANT` limits.
    `allowed_networks` is for a caller that delivers by itself: workers keep to the setting.
    """
    subscription = Subscription(
        profile=validation.clean_profile(profile), language=get_language() or ""
    )
    subscription.accepts_any_data = subscription.get_profile().accepts_any_data
    url = validation.vet_url(subscription, url, allowed_networks)
    validation.apply(subscription, {"url": url, "mode": mode, "events": events, **options})
    issued = credentials.issue(subscription) if subscription.get_profile().polling else None
    with database.atomic():
        subscription.tenant = tenants.lock(tenant)
        if self_service:
            _check_room(subscription.tenant)
        subscription.save()
        Endpoint.objects.create(subscription=subscription, leased_until=AT_ONCE)
        secret = secrets.issue_first(subscription)
    return Subscribed(subscription, secret, *(issued or (None, None)))


@sensitive_variables()
def update(subscription: Subscription, **changes: Any) -> Changed:
    """Changes what is given, and nothing else.

    Takes `url`, `mode`, `events`, `description`, `headers`, `max_in_flight`, `rate_limit`,
    `ordered`, `contact_email` and `language`. Where the profile says so, giving `url` rotates the
    secret even if the URL is the same.
    """
    if "url" in changes:
        changes["url"] = validation.vet_url(subscription, changes["url"])
    with changing(subscription) as endpoint:
        before = subscription.masked_url, subscription.ordered, subscription.mode
        dropped = validation.apply(subscription, changes)
        if before[0] != subscription.masked_url:
            # The old URL's failures must not disable the new one.
            endpoint.failure_count, endpoint.failing_since = 0, None
        if before != (subscription.masked_url, subscription.ordered, subscription.mode):
            endpoint.resume_at = None
            _refit_queue(subscription)
        if changes.get("url") and subscription.get_profile().rotates_with_url:
            return Changed(secrets.replace(subscription), dropped)
        return Changed(secrets.issue_first(subscription) if "url" in changes else None, dropped)


def delete(subscription: Subscription) -> None:
    """Stops it at once. Its history, which may be huge, is purged in the background."""
    with changing(subscription) as endpoint:
        subscription.deleted_at = clock.now()
        endpoint.worker, endpoint.leased_until = "", NEVER
        subscription.encrypted_url = subscription.encrypted_headers = ""
        subscription.client_id, subscription.client_secret_hash = None, ""
        Secret.objects.filter(subscription=subscription).delete()


def _check_room(tenant: Tenant) -> None:
    limit = conf.subscriptions_per_tenant
    if Subscription.objects.live().filter(tenant=tenant).count() >= limit:
        message = _("The limit is %d subscriptions. Delete one to make room.") % limit
        raise ValidationError({"tenant": ValidationError(message, code="limit")})


def _refit_queue(subscription: Subscription) -> None:
    if subscription.mode == Mode.POLLING:
        subscription.deliveries.all().dequeue(Status.POLLING)
    elif subscription.ordered:
        # Those that wait for a retry get their place in line back.
        retrying = subscription.deliveries.filter(due_at__gt=AT_ONCE, failures__gt=0)
        retrying.update(due_at=F("created_at"))
