"""Tells workers which subscriptions have new work, so that they need not wait for their poll."""

from collections.abc import Iterable
from typing import Any

from django.db import transaction

from django_webhooks import signals
from django_webhooks.models import database
from django_webhooks.queue import rows

CHANNEL = "django_webhooks"
# PostgreSQL refuses a payload of 8000 bytes. An empty one has workers check every subscription.
MAX_PAYLOAD = 7900


class _Notification:
    """The subscriptions that one transaction has queued for."""

    def __init__(self, db: Any) -> None:
        self._db = db
        self._callbacks = db.run_on_commit
        self.subscription_ids: set[int] = set()

    def awaits_commit(self) -> bool:
        # Django starts a new list of callbacks at every commit and rollback, a savepoint's too.
        callbacks = self._db.run_on_commit
        if callbacks is not self._callbacks:
            if not any(callback == self.send for _, callback, _ in callbacks):
                return False
            self._callbacks = callbacks
        return True

    def send(self) -> None:
        self._db.webhooks_notification = None
        signals.deliveries_queued.send(None)
        if self._db.vendor == "postgresql":
            ids = rows.id_list(self.subscription_ids)
            rows.execute(self._db, f"NOTIFY {CHANNEL}, '{ids if len(ids) < MAX_PAYLOAD else ''}'")


def deliveries_queued(subscription_ids: Iterable[int]) -> None:
    """Notifies once, after the commit: a NOTIFY before it would serialise the host's commits."""
    ids = set(subscription_ids)
    if not ids:
        return
    db: Any = database.connection()
    earlier = getattr(db, "webhooks_notification", None)
    if earlier and earlier.awaits_commit():
        earlier.subscription_ids |= ids
        return
    notification = _Notification(db)
    notification.subscription_ids = ids
    db.webhooks_notification = notification
    transaction.on_commit(notification.send, db.alias, robust=True)


def workers_changed() -> None:
    """Has the others look at their shares now."""
    db = database.connection()
    if db.vendor == "postgresql":
        rows.execute(db, f"NOTIFY {CHANNEL}")


def subscriptions_in(payload: str) -> list[int]:
    return [int(id_) for id_ in payload.split(",") if id_.isdecimal()]
