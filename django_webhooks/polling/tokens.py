"""Access tokens. They are signed, not stored, and end when the client secret is rotated."""

from datetime import timedelta
from uuid import UUID

from django.core.signing import BadSignature, TimestampSigner
from django.db.models import Exists, OuterRef

from django_webhooks.models import BulkResend, Subscription

LIFETIME = timedelta(hours=1)
# Tells them from the host's other bearer tokens.
PREFIX = "whpoll_"
SEPARATOR = "."
# With another salt, every token that clients hold would be refused.
SALT = "django_webhooks.polling"


def issue(subscription: Subscription) -> str:
    return PREFIX + _signer(subscription).sign(str(subscription.client_id))


def owner_of(token: str) -> Subscription | None:
    """The subscription that this token was issued to, if it is still valid."""
    signed = token.removeprefix(PREFIX)
    subscriptions = Subscription.objects.live().select_related("tenant", "endpoint")
    # In this statement, so that a poll makes none of its own to find out.
    backfills = BulkResend.objects.filter(subscription=OuterRef("pk")).unfinished_backfills()
    subscriptions = subscriptions.annotate(is_backfilling=Exists(backfills))
    try:
        subscription = subscriptions.get(client_id=UUID(signed.partition(SEPARATOR)[0]))
        _signer(subscription).unsign(signed, max_age=LIFETIME)
    except (ValueError, Subscription.DoesNotExist, BadSignature):
        return None
    return subscription


def _signer(subscription: Subscription) -> TimestampSigner:
    salt = f"{SALT}:{subscription.client_secret_hash}"
    return TimestampSigner(salt=salt, sep=SEPARATOR)
