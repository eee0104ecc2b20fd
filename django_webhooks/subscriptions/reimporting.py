"""Rows of an import that exist already: what differs in them, and applying that."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.core.exceptions import ValidationError
from django.views.decorators.debug import sensitive_variables

from django_webhooks.encryption import MissingKey, decrypt
from django_webhooks.models import Secret, Subscription
from django_webhooks.subscriptions import controls, lifecycle, secrets, target, validation
from django_webhooks.subscriptions.creating import Draft
from django_webhooks.subscriptions.lifecycle import Changed

BATCH = 500


@dataclass(frozen=True)
class Match:
    """A row, and the stored subscription that it stands for."""

    draft: Draft
    columns: Collection[str]  # Those of which the row says something.
    stored: Subscription
    differing: list[str] = field(default_factory=list)


@sensitive_variables()
def compare(matches: Sequence[Match]) -> None:
    """Fills in each one's `differing`."""
    newest = _newest_secrets([match.stored for match in matches])
    for match in matches:
        new = match.draft
        stored = match.stored
        if new.subscription.profile != stored.profile:
            match.differing.append("profile")
            continue
        for name in validation.COLUMNS:
            if name in match.columns and _differs(new.subscription, stored, name):
                match.differing.append(name)
        if new.secrets and new.secrets[0] != _readable(newest.get(_scope(stored), "")):
            match.differing.append("secret")
        if "paused" in match.columns and new.paused != bool(stored.endpoint.paused_at):
            match.differing.append("paused")


@sensitive_variables()
def apply(match: Match) -> Changed:
    """The result has a secret only if one had to be made. Call it in a transaction."""
    new = match.draft
    stored = match.stored
    if "profile" in match.differing:
        message = f"It is stored with {stored.profile}, and a profile cannot be changed."
        raise ValidationError({"profile": message})
    names = set(match.differing) & validation.COLUMNS.keys()
    if "url" in names:  # Credentials follow a URL to another host only if they are given again.
        names |= target.COLUMNS.keys() & set(match.columns)
    changes = {name: _value(new.subscription, name) for name in names}
    changed = lifecycle.prepare_update(stored, resolve=False, **changes)()
    made = changed.secret
    if new.secrets and (made or "secret" in match.differing):
        secrets.adopt(stored, new.secrets)
        made = None
    if "paused" in match.differing:
        switch = controls.pause if new.paused else controls.resume
        switch(stored)
    return Changed(made, changed.dropped_headers, match.differing, changed.dropped_credentials)


def _differs(new: Subscription, stored: Subscription, name: str) -> bool:
    if name == "events":
        return set(new.events) != set(stored.events)
    try:
        return bool(_value(new, name) != _value(stored, name))
    except MissingKey:
        return True


def _value(subscription: Subscription, name: str) -> Any:
    """As `update` takes it."""
    if name == "oauth2":
        return json.loads(decrypt(subscription.encrypted_oauth2) or "null")
    if name == "client_certificate":
        return decrypt(subscription.encrypted_client_certificate)
    return getattr(subscription, name)


def _newest_secrets(subscriptions: Sequence[Subscription]) -> dict[object, str]:
    """Encrypted, by their tenant, profile and subscription."""
    tenant_ids = list({subscription.tenant_id for subscription in subscriptions})
    newest: dict[object, str] = {}
    for start in range(0, len(tenant_ids), BATCH):
        batch = tenant_ids[start : start + BATCH]
        for secret in Secret.objects.filter(tenant__in=batch).order_by("pk"):
            scope = (secret.tenant_id, secret.profile, secret.subscription_id)
            newest[scope] = secret.encrypted_value
    return newest


def _scope(subscription: Subscription) -> object:
    owner = None if subscription.get_profile().secret_per_tenant else subscription.pk
    return subscription.tenant_id, subscription.profile, owner


def _readable(encrypted: str) -> str:
    try:
        return decrypt(encrypted)
    except MissingKey:
        return ""
