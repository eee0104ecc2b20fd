"""API keys and portal links: their tokens, what a new one may hold, and each as an actor."""

from datetime import datetime, timedelta
from hashlib import sha256
from secrets import token_urlsafe
from typing import Any

from django.core.exceptions import ValidationError
from django.utils.timezone import is_naive, make_aware
from django.utils.translation import gettext as _
from django.views.decorators.debug import sensitive_variables

from django_webhooks.access import makers
from django_webhooks.access.actors import Actor
from django_webhooks.access.roles import MANAGE_ACCESS, clean_role, permissions_of
from django_webhooks.models import ApiKey, Tenant, clock
from django_webhooks.models.tokens import MAX_NAME_LENGTH, Token
from django_webhooks.subscriptions.errors import Errors

Expiry = datetime | timedelta | None
LONGEST_LIFE = timedelta(days=36_500)
# Tells our keys from the host's own bearer tokens, and lets secret scanners find them.
KEY_PREFIX = "whk_"
# A key's last use is written at most this often, so that reads stay reads.
LAST_USE_PRECISION = timedelta(minutes=1)


def new_token(prefix: str) -> str:
    return prefix + token_urlsafe(32)


def hash_of(token: str) -> str:
    # 256 random bits cannot be guessed, so a slow password hash would only cost CPU.
    return sha256(token.strip().encode(errors="replace")).hexdigest()


def columns(actor: Actor, tenant: Tenant, role: str, name: str, expires: Expiry) -> dict[str, Any]:
    """Of a new key or link, which gets no permission and no time that its maker lacks."""
    actor.require(MANAGE_ACCESS, tenant)
    errors = Errors()
    cleaned = makers.columns_of_maker(actor)
    with errors.of("role"):
        cleaned["role"] = _clean_role(actor, tenant, role)
    with errors.of("name"):
        cleaned["name"] = _clean_name(name)
    with errors.of("expires"):
        cleaned["expires_at"] = _earliest(_clean_expiry(expires), actor.expires_at)
    errors.raise_any()
    return cleaned


def actor_of(token: Token, via: str, expires_at: datetime | None) -> Actor | None:
    """None if it holds nothing now."""
    rights = makers.rights_of(token)
    if not rights.permissions:
        return None
    return Actor(
        kind=token.kind,
        id=str(token.pk),
        name=str(token),
        via=via,
        rights={token.tenant_id: rights},
        user_id=token.creator_id,
        expires_at=expires_at,
    )


@sensitive_variables()
def key_actor(secret: str) -> Actor | None:
    """None if the key is unknown, expired or revoked."""
    key = ApiKey.objects.current().filter(token_hash=hash_of(secret)).first()
    if key is None:
        return None
    now = clock.now()
    if key.last_used_at is None or key.last_used_at < now - LAST_USE_PRECISION:
        ApiKey.objects.filter(pk=key.pk).update(last_used_at=now)
    return actor_of(key, "api", key.expires_at)


def _earliest(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)


def _clean_role(actor: Actor, tenant: Tenant, text: str) -> str:
    role = clean_role(text)
    if not all(actor.can(permission, tenant) for permission in permissions_of(role)):
        raise ValidationError(_("This role may do more than you may."))
    return role


def _clean_name(text: str) -> str:
    name = " ".join(str(text).split())
    if len(name) > MAX_NAME_LENGTH:
        raise ValidationError(_("Use at most %d characters.") % MAX_NAME_LENGTH)
    if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in name):
        raise ValidationError(_("Remove the characters that are not text."))
    return name


def _clean_expiry(expires: Expiry) -> datetime | None:
    if expires is None:
        return None
    now = clock.now()
    if isinstance(expires, datetime):
        expires = (make_aware(expires) if is_naive(expires) else expires) - now
    if not isinstance(expires, timedelta):
        raise TypeError(f"expires must be a datetime or a timedelta, not {type(expires).__name__}.")
    if not timedelta(0) < expires <= LONGEST_LIFE:
        raise ValidationError(_("Choose a time in the future, within 100 years."))
    return now + expires
