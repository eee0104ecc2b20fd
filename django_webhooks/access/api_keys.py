"""API keys: one tenant, one role, and no account."""

from dataclasses import dataclass, field
from datetime import timedelta

from django.views.decorators.debug import sensitive_variables

from django_webhooks.access import makers, tokens
from django_webhooks.access.actors import Actor
from django_webhooks.access.audit import record
from django_webhooks.models import Action, ApiKey, Tenant, clock, database

# Tells our keys from the host's own bearer tokens, and lets secret scanners find them.
PREFIX = "whk_"
# The last use is written at most this often, so that reads stay reads.
LAST_USE_PRECISION = timedelta(minutes=1)


@dataclass(frozen=True)
class CreatedKey:
    """A new key, with the secret that is shown this once."""

    key: ApiKey
    secret: str = field(repr=False)


@sensitive_variables()
def create_api_key(
    actor: Actor,
    tenant: Tenant,
    role: str = "manager",
    name: str = "",
    expires: tokens.Expiry = None,
) -> CreatedKey:
    columns = tokens.columns(actor, tenant, role, name, expires)
    secret = tokens.new_token(PREFIX)
    with database.atomic():
        key = ApiKey.objects.create(
            tenant=makers.lock_for_making(actor, tenant),
            token_hash=tokens.hash_of(secret),
            hint=f"{PREFIX}…{secret[-4:]}",
            **columns,
        )
        record(actor, key.tenant, Action.CREATED_KEY, name=str(key), role=key.role)
    return CreatedKey(key, secret)


def revoke_api_key(actor: Actor, key: ApiKey) -> None:
    """Also revokes all that was made through it."""
    makers.revoke(actor, key)


@sensitive_variables()
def key_actor(secret: str) -> Actor | None:
    """None if the key is unknown, expired or revoked."""
    key = ApiKey.objects.current().filter(token_hash=tokens.hash_of(secret)).first()
    if key is None:
        return None
    now = clock.now()
    if key.last_used_at is None or key.last_used_at < now - LAST_USE_PRECISION:
        ApiKey.objects.filter(pk=key.pk).update(last_used_at=now)
    return tokens.actor_of(key, "api", key.expires_at)
