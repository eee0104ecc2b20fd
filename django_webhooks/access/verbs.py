"""All that an actor can do. Admin, portal and API call these, and nothing below them.

Each verb checks the actor's rights, acts and records in one transaction. It raises
`PermissionDenied` or `ValidationError`, and then changes nothing.
"""

from django_webhooks.access.api_keys import create_api_key, revoke_api_key
from django_webhooks.access.members import add_tenant, grant, remove_member
from django_webhooks.access.operations import (
    clear_queue,
    delete,
    pause,
    reactivate,
    replace_secrets,
    resend,
    resend_failed,
    resume,
    reveal_secret,
    rotate_credentials,
    rotate_secret,
    send_test,
    subscribe,
    update,
)
from django_webhooks.access.portal_links import create_portal_link, revoke_portal_link

__all__ = [
    "add_tenant",
    "clear_queue",
    "create_api_key",
    "create_portal_link",
    "delete",
    "grant",
    "pause",
    "reactivate",
    "remove_member",
    "replace_secrets",
    "resend",
    "resend_failed",
    "resume",
    "reveal_secret",
    "revoke_api_key",
    "revoke_portal_link",
    "rotate_credentials",
    "rotate_secret",
    "send_test",
    "subscribe",
    "update",
]
