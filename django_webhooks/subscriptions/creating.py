"""Creating subscriptions, one or thousands at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.crypto import constant_time_compare
from django.utils.translation import get_language
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from django_webhooks import tenants
from django_webhooks.conf import conf
from django_webhooks.events import filters
from django_webhooks.models import (
    Endpoint,
    Notice,
    Secret,
    Subscription,
    Tenant,
    clock,
    database,
)
from django_webhooks.models.endpoint import UNLEASED
from django_webhooks.models.tenant import digest
from django_webhooks.subscriptions import credentials, secrets, target, validation
from django_webhooks.subscriptions.errors import Errors
from django_webhooks.subscriptions.profiles import clean_profile, profiles_for
from django_webhooks.tenants import keys
from django_webhooks.transport.addresses import Network

BATCH = 200
# The fields whose valid values depend on the profile.
BY_PROFILE = ("mode", "events", "filter", "headers", "secret")


@dataclass(frozen=True)
class Subscribed:
    """A subscription, with the values that are shown this once."""

    subscription: Subscription
    secret: str | None = field(default=None, repr=False)
    client_id: str | None = None
    client_secret: str | None = field(default=None, repr=False)
    # False if its `external_id` was taken: this is that subscription, unchanged.
    created: bool = True

    @property
    def filter_warnings(self) -> list[str]:
        return filters.warnings(self.subscription)


@dataclass(frozen=True)
class Draft:
    """A subscription that is yet to be saved, or why it cannot be."""

    subscription: Subscription
    tenant: Tenant
    errors: Errors
    # Those that it brings along, newest first.
    secrets: list[str] = field(repr=False)
    paused: bool = False


@sensitive_variables()
def subscribe(
    *,
    tenant: tenants.TenantLike | None = None,
    url: str | None = None,
    profile: str | None = None,
    mode: str = "WEBHOOK",
    events: Sequence[str] = ("*",),
    secret: str | Sequence[str] | None = None,
    external_id: str | None = None,
    **options: Any,
) -> Subscribed:
    """Creates a subscription. `options` are those of `update` and `prepare_subscribe`.

    `secret` is one that the receiver already has, or a list with the newest first. A second call
    with the tenant's same `external_id` returns the first subscription and changes nothing.
    """
    options |= {"url": url, "mode": mode, "events": events, "secret": secret}
    return prepare_subscribe(tenant=tenant, profile=profile, external_id=external_id, **options)()


@sensitive_variables()
def prepare_subscribe(
    *, tenant: tenants.TenantLike | None = None, self_service: bool = False, **options: Any
) -> Callable[[], Subscribed]:
    """Validates, and returns the function that saves, so that no transaction waits for the DNS.

    `self_service` is for requests by a tenant's own users, who are held to `profiles_for` and
    `SUBSCRIPTIONS_PER_TENANT`.
    """
    new = draft(tenant, profiles_for(tenant) if self_service else list(conf.profiles), **options)
    new.errors.raise_any()

    def save() -> Subscribed:
        with database.atomic():
            [made] = create([new])
            if self_service and made.created:
                _check_limit(made.subscription.tenant)
        return made

    return save


@sensitive_variables()
def draft(
    tenant: tenants.TenantLike | None,
    offered: Sequence[str],
    /,
    *,
    profile: str | None = None,
    secret: str | Sequence[str] | None = None,
    external_id: str | None = None,
    allowed_networks: Sequence[Network] = (),
    resolve: bool = True,
    **options: Any,
) -> Draft:
    """Validates without a query. `allowed_networks` is for a caller that delivers by itself."""
    validation.check_names(options)
    errors, row, given = Errors(), keys.unsaved(tenant), []
    # With a bad profile, the other fields are checked against the default one.
    new = Subscription(profile=[*offered, conf.default_profile][0], language=get_language() or "")
    with errors.of("profile"):
        new.profile = clean_profile(profile, offered)
    contract = new.get_profile()
    new.accepts_any_data = contract.accepts_any_data
    options = {"events": ["*"], "version": None, **options}
    if contract.rate_limit and not options.get("rate_limit"):
        options = {"max_in_flight": 1, **options, "rate_limit": contract.rate_limit}
    options = target.vet(new, options, errors, allowed_networks, resolve=resolve)
    validation.apply(new, options, errors)
    with errors.of("secret"):
        given = secrets.clean(contract, secret)
    with errors.of("external_id"):
        text = "" if external_id is None else str(external_id)
        new.external_id = validation.clean_plain("external_id", new, text)
        new.external_digest = digest(row.key, new.external_id) if new.external_id else None
    for name in BY_PROFILE if "profile" in errors else ():
        errors.pop(name, None)
    return Draft(new, row, errors, given)


@sensitive_variables()
def create(drafts: Sequence[Draft]) -> list[Subscribed]:
    """Saves valid drafts with a few queries. Call it in a transaction.

    A draft that the stored rows refuse gets the error, which is also raised.
    """
    rows = _lock_tenants([new.tenant for new in drafts])
    wanted = [new.subscription.external_digest for new in drafts if new.subscription.external_id]
    taken = Subscription.objects.in_bulk(wanted, field_name="external_digest")
    for new in drafts:
        new.subscription.tenant = rows[new.tenant.digest]
    fresh = [new for new in drafts if new.subscription.external_digest not in taken]
    values = _choose_secrets(fresh)
    made = [_issue(new.subscription, own) for new, own in zip(fresh, values, strict=True)]
    _insert(fresh, values)
    in_order = iter(made)
    return [
        Subscribed(taken[key], created=False) if key in taken else next(in_order)
        for key in (new.subscription.external_digest for new in drafts)
    ]


def _lock_tenants(wanted: Sequence[Tenant]) -> dict[str, Tenant]:
    digests = {tenant.digest: tenant for tenant in wanted}
    rows = Tenant.objects.order_by("digest").select_for_update()
    found = rows.in_bulk(digests, field_name="digest")
    if absent := digests.keys() - found.keys():
        keys.create(digests[key] for key in absent)
        found |= rows.in_bulk(absent, field_name="digest")
    return found


@sensitive_variables()
def _choose_secrets(drafts: Sequence[Draft]) -> list[list[str]]:
    """The secrets to store for each draft. It has none of its own if it shares its tenant's."""
    sharing = {
        new.subscription.tenant_id
        for new in drafts
        if new.subscription.get_profile().secret_per_tenant
    }
    stored = Secret.objects.filter(tenant__in=sharing, subscription=None).order_by("pk")
    held = {(secret.tenant_id, secret.profile): secret for secret in stored}
    chosen: list[list[str]] = [[] for _new in drafts]
    # Those that bring a secret go first, or one without would give their tenant a new one.
    for index, new in sorted(enumerate(drafts), key=lambda pair: not pair[1].secrets):
        subscription = new.subscription
        profile, scope = subscription.get_profile(), (subscription.tenant_id, subscription.profile)
        if scope in held:
            if new.secrets and not constant_time_compare(new.secrets[0], held[scope].value):
                message = _("This tenant has another secret, which its subscriptions share.")
                new.errors["secret"] = ValidationError(message, code="conflict")
                new.errors.raise_any()
        elif new.secrets or secrets.is_needed(subscription):
            chosen[index] = new.secrets or [profile.new_secret()]
            if profile.secret_per_tenant:
                held[scope] = secrets.unsaved(subscription, chosen[index][0])
    return chosen


@sensitive_variables()
def _issue(subscription: Subscription, values: Sequence[str]) -> Subscribed:
    profile = subscription.get_profile()
    shown = profile.receiver_key(values[0]) if values else None
    if not profile.polling:
        return Subscribed(subscription, shown)
    shared = shown if profile.signs_with_client_secret else None
    return Subscribed(subscription, shown, *credentials.issue(subscription, shared))


@sensitive_variables()
def _insert(drafts: Sequence[Draft], values: Sequence[Sequence[str]]) -> None:
    subscriptions = [new.subscription for new in drafts]
    # A single one is saved as usual, so that the host's `post_save` receivers run.
    if subscriptions[1:] and database.connection().features.can_return_rows_from_bulk_insert:
        Subscription.objects.bulk_create(subscriptions, BATCH)
    else:
        for subscription in subscriptions:
            subscription.save()
    endpoints = [
        Endpoint(
            subscription=new.subscription,
            leased_until=UNLEASED,
            confirmed=not new.subscription.pushes,
            paused_at=clock.now() if new.paused else None,
        )
        for new in drafts
    ]
    Endpoint.objects.bulk_create(endpoints, BATCH)
    rows = [
        row
        for subscription, own in zip(subscriptions, values, strict=True)
        for row in secrets.rows_for(subscription, own)
    ]
    Secret.objects.bulk_create(rows, BATCH)
    Notice.objects.bulk_create(target.expiry_warnings(subscriptions), BATCH)


def _check_limit(tenant: Tenant) -> None:
    limit = conf.subscriptions_per_tenant
    if Subscription.objects.live().filter(tenant=tenant).count() > limit:
        message = _("The limit is %d subscriptions. Delete one to make room.") % limit
        raise ValidationError({"tenant": ValidationError(message, code="limit")})
