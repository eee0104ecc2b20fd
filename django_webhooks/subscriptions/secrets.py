"""Signing secrets and client secrets. None is logged, or stored in the clear."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from django.core.exceptions import ValidationError
from django.db.models import F
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from django_webhooks import tenants
from django_webhooks.encryption import encrypt
from django_webhooks.models import Endpoint, Secret, Subscription, clock, database
from django_webhooks.models.secret import scope_of
from django_webhooks.models.subscription import SubscriptionQuerySet
from django_webhooks.profiles import Profile
from django_webhooks.subscriptions import credentials
from django_webhooks.subscriptions.locking import changing

MAX_OLD_SECRETS = 10


@sensitive_variables()
def rotate_secret(subscription: Subscription, *, revoke: bool = False) -> str:
    """Replaces the secret of all that `sharing_secret` lists.

    Where the profile has an overlap, the old one signs too for that long, unless `revoke`.
    """
    _require_secret(subscription)
    with _changing_all_that_share(subscription):
        return replace(subscription, revoke=revoke)


@sensitive_variables()
def adopt(subscription: Subscription, values: Sequence[str]) -> None:
    """Replaces the secrets at once with the result of `clean`, which the receiver already has."""
    with _changing_all_that_share(subscription):
        Secret.objects.of(subscription).delete()
        Secret.objects.bulk_create(rows_for(subscription, values))
        if subscription.get_profile().signs_with_client_secret:
            credentials.issue(subscription, values[0])


@sensitive_variables()
def rotate_credentials(subscription: Subscription) -> credentials.Credentials:
    """A new client secret for the same id. Tokens issued under the old one stop working."""
    profile = subscription.get_profile()
    if not profile.polling:
        raise ValidationError(_("This profile has no polling."))
    with changing(subscription):
        shared = replace(subscription) if profile.signs_with_client_secret else None
        return credentials.issue(subscription, shared)


@sensitive_variables()
def reveal_secret(subscription: Subscription) -> str:
    """The caller checks the permission `reveal_secret`, and records who asked."""
    _require_secret(subscription)
    if not subscription.get_profile().secret_per_tenant:
        raise ValidationError(_("This secret is shown only once. Rotate it to get a new one."))
    return subscription.get_profile().receiver_key(Secret.objects.of(subscription)[0].value)


@sensitive_variables()
def public_keys(subscription: Subscription) -> list[str]:
    """The keys that verify its signatures now, newest first. Anyone may see them."""
    profile = subscription.get_profile()
    if not profile.has_public_key:
        return []
    signing = Secret.objects.of(subscription).exclude(expires_at__lte=clock.now())
    return [profile.receiver_key(secret.value) for secret in signing]


def sharing_secret(subscription: Subscription) -> SubscriptionQuerySet:
    """The subscriptions that a rotation affects, this one included."""
    live = Subscription.objects.live()
    if subscription.get_profile().secret_per_tenant:
        return live.filter(tenant=subscription.tenant_id, profile=subscription.profile)
    return live.filter(pk=subscription.pk)


@sensitive_variables()
def clean(profile: Profile, given: object) -> list[str]:
    """The existing secrets that a new subscription brings along, newest first."""
    texts = [given] if isinstance(given, str) else given or []
    if not isinstance(texts, Sequence) or not all(isinstance(text, str) for text in texts):
        raise ValidationError(_("Give the secret as text, or a list with the newest first."))
    try:
        values = list(dict.fromkeys(profile.clean_secret(text) for text in texts if text))
    except ValueError as error:
        raise ValidationError(str(error)) from None
    most = MAX_OLD_SECRETS + 1 if profile.secret_overlap else 1
    if len(values) > most:
        raise ValidationError(_("Secrets that this profile can sign with at once: %d.") % most)
    return values


def is_needed(subscription: Subscription) -> bool:
    profile = subscription.get_profile()
    return profile.has_secret and bool(
        subscription.encrypted_url or profile.signs_with_client_secret
    )


def issue_first(subscription: Subscription) -> str | None:
    """Creates a secret if the subscription needs one and has none yet."""
    if is_needed(subscription) and not Secret.objects.of(subscription).exists():
        return _issue(subscription)
    return None


def replace(subscription: Subscription, *, revoke: bool = False) -> str:
    overlap = subscription.get_profile().secret_overlap
    old = Secret.objects.of(subscription)
    if overlap and not revoke:
        # Each old secret adds a signature to the header, so only the newest few are kept.
        old.filter(pk__in=list(old.values_list("pk", flat=True)[MAX_OLD_SECRETS:])).delete()
        old.filter(expires_at=None).update(expires_at=clock.now() + overlap)
    else:
        old.delete()
    return _issue(subscription)


def unsaved(subscription: Subscription, value: str, *, old: bool = False) -> Secret:
    """The row for a secret. An old one signs until the profile's overlap ends."""
    expires_at = clock.now() + subscription.get_profile().secret_overlap if old else None
    return Secret(**scope_of(subscription), encrypted_value=encrypt(value), expires_at=expires_at)


def rows_for(subscription: Subscription, values: Sequence[str]) -> list[Secret]:
    """Takes the newest secret first, and puts it last, so that it gets the highest id."""
    return [unsaved(subscription, value, old=value != values[0]) for value in reversed(values)]


@contextmanager
def _changing_all_that_share(subscription: Subscription) -> Iterator[None]:
    with database.atomic():
        if subscription.get_profile().secret_per_tenant:
            tenants.lock(subscription.tenant)
        sharing = list(sharing_secret(subscription).values_list("pk", flat=True))
        Endpoint.objects.lock(sharing)
        with changing(subscription):
            others = Endpoint.objects.filter(pk__in=sharing).exclude(pk=subscription.pk)
            others.update(revision=F("revision") + 1)
            yield


def _issue(subscription: Subscription) -> str:
    """Returns what the receiver verifies with, which is never a private key."""
    profile = subscription.get_profile()
    value = profile.new_secret()
    unsaved(subscription, value).save()
    if profile.signs_with_client_secret:
        credentials.issue(subscription, value)
    return profile.receiver_key(value)


def _require_secret(subscription: Subscription) -> None:
    if not subscription.get_profile().has_secret:
        raise ValidationError(_("This profile has no secret."))
