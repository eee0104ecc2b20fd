"""Changing and deleting subscriptions."""

import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from django_webhooks.models import (
    Endpoint,
    Mode,
    Notice,
    NoticeKind,
    Secret,
    Status,
    Subscription,
    clock,
)
from django_webhooks.models.tenant import digest
from django_webhooks.queue import requeuing
from django_webhooks.subscriptions import secrets, target, validation
from django_webhooks.subscriptions.errors import Errors
from django_webhooks.subscriptions.locking import changing

NEVER = datetime(9000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Changed:
    """The fields whose value changed, and the side effects that the user must be told of."""

    secret: str | None = field(repr=False)
    dropped_headers: Sequence[str]
    fields: Sequence[str] = ()
    # Of `oauth2`, `client_certificate` and `auth`.
    dropped_credentials: Sequence[str] = ()


@sensitive_variables()
def update(subscription: Subscription, **changes: Any) -> Changed:
    """Changes what is given, and nothing else.

    Takes `url`, `mode`, `events`, `filter`, `version`, `description`, `headers`, `oauth2`,
    `client_certificate`, `auth`, `max_in_flight`, `rate_limit`, `ordered`, `contact_email`,
    `language` and `metadata`. Where the profile says so, giving `url` rotates the secret even if
    the URL is the same. With `seen`, a `snapshot` from when a form was opened, it refuses to
    overwrite a field that someone else has changed since.
    """
    return prepare_update(subscription, **changes)()


@sensitive_variables()
def prepare_update(
    subscription: Subscription, *, seen: str | None = None, resolve: bool = True, **changes: Any
) -> Callable[[], Changed]:
    """Asks the DNS, and returns the function that does the rest of `update`."""
    validation.check_names(changes)
    errors = Errors()
    changes = target.vet(subscription, changes, errors, resolve=resolve)
    return partial(_change, subscription, changes, errors, seen)


def snapshot(subscription: Subscription) -> str:
    """A digest of each field, for a form to send back as `seen`."""
    return " ".join(_digests(subscription).values())


def delete(subscription: Subscription) -> None:
    """Stops it at once. Its history, which may be huge, is purged in the background."""
    with changing(subscription) as endpoint:
        subscription.deleted_at = clock.now()
        endpoint.worker = ""
        endpoint.leased_until = NEVER
        for column in target.COLUMNS.values():
            setattr(subscription, column, "")
        subscription.external_digest = None
        subscription.client_id, subscription.client_secret_hash = None, ""
        Secret.objects.filter(subscription=subscription).delete()


@sensitive_variables()
def _change(
    subscription: Subscription, changes: dict[str, Any], errors: Errors, seen: str | None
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
        if "url" in changed:
            # The old URL's record says nothing of the new one, and must not disable it.
            endpoint.reset_health()
        elif pushed != subscription.pushes:
            endpoint.confirmed = not subscription.pushes
        _refit_queue(subscription, endpoint, set(changed))
        if "client_certificate" in changed:
            Notice.objects.filter(subscription=subscription, kind=NoticeKind.EXPIRING).delete()
            Notice.objects.bulk_create(target.expiry_warnings([subscription]))
        if changes.get("url") and subscription.get_profile().rotates_with_url:
            secret: str | None = secrets.replace(subscription)
        else:
            secret = secrets.issue_first(subscription) if "url" in changes else None
        return Changed(secret, dropped.headers, changed, dropped.credentials)


def _digests(subscription: Subscription) -> dict[str, str]:
    return {
        name: digest(name, json.dumps(getattr(subscription, column), sort_keys=True))[:12]
        for name, column in validation.COLUMNS.items()
    }


def _refit_queue(subscription: Subscription, endpoint: Endpoint, changed: set[str]) -> None:
    if not changed & {*target.COLUMNS, "ordered", "mode"}:
        return
    endpoint.resume_at = None
    deliveries = subscription.deliveries.all()
    if subscription.mode == Mode.POLLING:
        requeuing.dequeue(deliveries, Status.POLLING)
    elif changed & target.COLUMNS.keys():
        # The change may be the fix, so what waits for a retry starts afresh, in its first order.
        requeuing.restart_retries(deliveries)
    elif subscription.ordered:
        requeuing.restore_order(deliveries)
