"""All that can be done to a subscription. The panel, the API and hosts call these alike.

Bad input raises `ValidationError`, keyed by field, and changes nothing.
"""

from django_webhooks.subscriptions.clearing import Backlog, backlog, clear_queue
from django_webhooks.subscriptions.controls import (
    pause,
    reactivate,
    resume,
)
from django_webhooks.subscriptions.creating import Subscribed, prepare_subscribe, subscribe
from django_webhooks.subscriptions.credentials import Credentials, authenticate_client
from django_webhooks.subscriptions.lifecycle import (
    Changed,
    delete,
    prepare_update,
    snapshot,
    update,
)
from django_webhooks.subscriptions.profiles import profiles_for
from django_webhooks.subscriptions.recovery import reactivate_and_resend
from django_webhooks.subscriptions.secrets import (
    public_keys,
    reveal_secret,
    rotate_credentials,
    rotate_secret,
    sharing_secret,
)
from django_webhooks.subscriptions.target import MASK

__all__ = [
    "MASK",
    "Backlog",
    "Changed",
    "Credentials",
    "Subscribed",
    "authenticate_client",
    "backlog",
    "clear_queue",
    "delete",
    "pause",
    "prepare_subscribe",
    "prepare_update",
    "profiles_for",
    "public_keys",
    "reactivate",
    "reactivate_and_resend",
    "resume",
    "reveal_secret",
    "rotate_credentials",
    "rotate_secret",
    "sharing_secret",
    "snapshot",
    "subscribe",
    "update",
]
