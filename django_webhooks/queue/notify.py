"""Tells workers which subscriptions have new work, so that they need not wait for their poll."""

import selectors
from collections.abc import Iterable, Iterator
from typing import Any

from django.db import transaction

from django_webhooks import signals
from django_webhooks.models import database
from django_webhooks.queue import prepared, rows

CHANNEL = "django_webhooks"
# PostgreSQL refuses a payload of 8000 bytes. An empty one has workers check every subscription.
MAX_PAYLOAD = 7900


def deliveries_queued(subscription_ids: Iterable[int]) -> None:
    """Notifies once, after the commit: a NOTIFY before it would serialise the host's commits."""
    db = database.connection()
    pending = set(subscription_ids)
    if not pending:
        return
    callbacks, callback, earlier = vars(db).get("webhooks_notify", (None, None, None))
    # Django starts a new list of callbacks at every commit and rollback, a savepoint's too.
    if callbacks is db.run_on_commit or any(each[1] is callback for each in db.run_on_commit):
        vars(db)["webhooks_notify"] = db.run_on_commit, callback, earlier
        earlier.update(pending)
        return

    def wake_workers() -> None:
        vars(db).pop("webhooks_notify", None)
        signals.deliveries_queued.send(None)
        if db.vendor == "postgresql":
            ids = rows.id_list(pending)
            rows.execute(db, f"NOTIFY {CHANNEL}, '{ids if len(ids) < MAX_PAYLOAD else ''}'")

    vars(db)["webhooks_notify"] = db.run_on_commit, wake_workers, pending
    transaction.on_commit(wake_workers, db.alias, robust=True)


def workers_changed() -> None:
    """Has the others look at their shares now."""
    if (db := database.connection()).vendor == "postgresql":
        rows.execute(db, f"NOTIFY {CHANNEL}")


def listen(db: Any) -> Iterator[list[int]]:
    """Yields the subscriptions of each notification, after no ids for what came before.

    It yields nothing behind a pooler, which would leave our LISTEN on a connection that it lends.
    """
    if db.vendor == "postgresql" and prepared.is_own_session(db):
        rows.execute(db, f"LISTEN {CHANNEL}")
        yield []
        for note in _notifications(db.connection):
            yield [int(id_) for id_ in note.payload.split(",") if id_.isdecimal()]


def _notifications(connection: Any) -> Iterator[Any]:
    while callable(connection.notifies):
        yield from connection.notifies()
    with selectors.DefaultSelector() as selector:  # psycopg2
        selector.register(connection, selectors.EVENT_READ)
        while True:
            selector.select()
            connection.poll()
            while connection.notifies:
                yield connection.notifies.pop(0)
