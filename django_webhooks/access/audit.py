"""Writes the audit log."""

import logging
from datetime import datetime

from django_webhooks.access.actors import Actor
from django_webhooks.models import Action, AuditEntry, Subscription, Tenant, database

logger = logging.getLogger("django_webhooks.history")

MAX_TEXT = 255


def record(actor: Actor, about: Subscription | Tenant, action: Action, **details: object) -> None:
    """Call it in the transaction that made the change. Put no secret and no URL in `details`."""
    is_tenant = isinstance(about, Tenant)
    AuditEntry.objects.create(
        tenant_id=about.pk if isinstance(about, Tenant) else about.tenant_id,
        subscription_id=None if is_tenant else about.pk,
        subject="" if is_tenant else str(about)[:MAX_TEXT],
        actor_kind=actor.kind,
        actor_id=actor.id[:MAX_TEXT],
        actor_name=actor.name[:MAX_TEXT],
        via=actor.via,
        action=action,
        details=details,
    )

    def log() -> None:
        who = f"{actor.kind} {actor.id}".strip()
        logger.info("%s %s by %s: %s.", about._meta.label_lower, about.pk, who, action.value)

    database.on_commit(log)


def dates(since: datetime | None, until: datetime | None) -> dict[str, str]:
    """The details of an entry about the events of a range."""
    ends = {"start": since, "end": until}
    return {name: moment.astimezone().isoformat() for name, moment in ends.items() if moment}
