"""The client id and secret with which a consumer polls."""

from hashlib import sha256
from secrets import compare_digest, token_urlsafe
from typing import NamedTuple
from uuid import UUID, uuid4

from django.views.decorators.debug import sensitive_variables

from django_webhooks.models import Subscription


class Credentials(NamedTuple):
    client_id: str
    client_secret: str


@sensitive_variables()
def authenticate_client(client_id: str, client_secret: str) -> Subscription | None:
    try:
        subscription = Subscription.objects.live().get(client_id=UUID(client_id.strip()))
    except (ValueError, Subscription.DoesNotExist):
        return None
    valid = compare_digest(subscription.client_secret_hash, _hash(client_secret.strip()))
    return subscription if valid else None


def issue(subscription: Subscription, client_secret: str | None = None) -> Credentials:
    client_secret = client_secret or token_urlsafe(32)
    subscription.client_id = subscription.client_id or uuid4()
    subscription.client_secret_hash = _hash(client_secret)
    return Credentials(str(subscription.client_id), client_secret)


def _hash(client_secret: str) -> str:
    # 256 random bits cannot be guessed, so a slow password hash would only cost CPU.
    return sha256(client_secret.encode(errors="replace")).hexdigest()
