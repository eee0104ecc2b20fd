"""Signing secrets. Their text is only ever returned, never stored or logged."""

from django.core.exceptions import ValidationError
from django.db.models import F
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from django_webhooks import tenants
from django_webhooks.encryption import encrypt
from django_webhooks.models import Endpoint, Secret, Subscription, clock, database
from django_webhooks.models.secret import scope_of
from django_webhooks.models.subscription import SubscriptionQuerySet
from django_webhooks.subscriptions.locking import locked

MAX_OLD_SECRETS = 10


@sensitive_variables()
def rotate_secret(subscription: Subscription, *, revoke: bool = False) -> str:
    """Replaces the secret of all that `sharing_secret` lists.

    Where the profile has an overlap, the old one signs too for that long, unless `revoke`.
    """
    with database.atomic():
        if subscription.get_profile().secret_per_tenant:
            tenants.lock(subscription.tenant)
        sharing = list(sharing_secret(subscription).values_list("pk", flat=True))
        Endpoint.objects.lock(sharing)
        with locked(subscription):
            Endpoint.objects.filter(pk__in=sharing).update(revision=F("revision") + 1)
            return replace(subscription, revoke=revoke)


@sensitive_variables()
def reveal_secret(subscription: Subscription) -> str:
    """The caller checks the permission `reveal_secret`, and records who asked."""
    if not subscription.get_profile().secret_per_tenant:
        raise ValidationError(_("This secret is shown only once. Rotate it to get a new one."))
    return Secret.objects.of(subscription)[0].value


def sharing_secret(subscription: Subscription) -> SubscriptionQuerySet:
    """The subscriptions that a rotation affects, this one included."""
    live = Subscription.objects.live()
    if subscription.get_profile().secret_per_tenant:
        return live.filter(tenant=subscription.tenant_id, profile=subscription.profile)
    return live.filter(pk=subscription.pk)


def issue_first(subscription: Subscription) -> str | None:
    """Creates a secret if the subscription has a URL and no secret yet."""
    if subscription.encrypted_url and not Secret.objects.of(subscription).exists():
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


def _issue(subscription: Subscription) -> str:
    value = subscription.get_profile().new_secret()
    Secret.objects.create(**scope_of(subscription), encrypted_value=encrypt(value))
    return value
