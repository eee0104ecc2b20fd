"""The client id and secret with which a consumer polls."""

from hashlib import sha256
from secrets import compare_digest, token_urlsafe
from typing import NamedTuple
from uuid import UUID, uuid4

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from django_webhooks.models import Subscription
from django_webhooks.subscriptions.locking import changing


class Credentials(NamedTuple):
    client_id: str
    client_secret: str


@sensitive_variables()
def rotate_credentials(subscription: Subscription) -> Credentials:
    """A new client secret for the same id. Tokens issued under the old one stop working."""
    if not subscription.get_profile().polling:
        raise ValidationError(_("This profile has no polling."))
    with changing(subscription):
        return issue(subscription)


@sensitive_variables()
def authenticate_client(client_id: str, client_secret: str) -> Subscription | None:
    try:
        subscription = Subscription.objects.live().get(client_id=UUID(client_id.strip()))
    except (ValueError, Subscription.DoesNotExist):
        return None
    valid = compare_digest(subscription.client_secret_hash, _hash(client_secret.strip()))
    return subscription if valid else None


def issue(subscription: Subscription) -> Credentials:
    client_secret = token_urlsafe(32)
    subscription.client_id = subscription.client_id or uuid4()
    subscription.client_secret_hash = _hash(client_secret)
    return Credentials(str(subscription.client_id), client_secret)


def _hash(client_secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow password hash would only cost CPU.
    return sha256(client_secret.encode(errors="replace")).hexdigest()
