"""How workers agree on who sends to whom.

A worker claims a subscription by writing its own id in the endpoint. That lease lasts for as long
as the worker has a row, so one heartbeat renews all its leases. Any worker deletes the row of one
that has been silent for `LEASE`, and that ends all its leases at once. A lease that has ended can
be claimed from its `leased_until`.
"""

from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any, NamedTuple

from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.models import clock, database
from django_webhooks.models.worker import LEASE
from django_webhooks.queue import rows

# Nothing is read for sending in the last part of a lease, so no request starts after its end.
MARGIN = timedelta(seconds=5)


class Peer(NamedTuple):
    id: str
    seen_at: datetime
    takes_share: bool


class Roll(NamedTuple):
    """Every worker that has a row, and the database's time."""

    peers: list[Peer]
    now: datetime


def beat(worker: str, trouble: str) -> bool:
    """Renews the worker's leases. False if it has no row, and so has none."""
    db = database.connection()
    sql = f"""UPDATE django_webhooks_worker SET seen_at = {clock.now_sql(db.vendor)}, trouble = %s
        WHERE id = %s"""
    return bool(rows.execute(db, sql, [trouble, worker]))


def roll() -> Roll:
    db = database.connection()
    now = clock.EPOCH_SQL[db.vendor]
    found = rows.select(db, f"SELECT id, seen_at, takes_share, {now} FROM django_webhooks_worker")
    peers = [
        Peer(id_, clock.from_column(seen_at, db.vendor), bool(takes_share))
        for id_, seen_at, takes_share, _ in found
    ]
    return Roll(peers, clock.from_epoch(found[0][-1]) if found else clock.database_now())


def evict(peer: Peer) -> bool:
    """Ends all its leases, unless it has been heard from since the roll."""
    db = database.connection()
    sql = "DELETE FROM django_webhooks_worker WHERE id = %s AND seen_at <= %s"
    return bool(rows.execute(db, sql, [peer.id, clock.to_column(peer.seen_at, db.vendor)]))


def claim(subscription_ids: Collection[int], worker: str, now: datetime) -> list[int]:
    """Takes the leases that are free. Returns those of these that the worker now holds."""
    db = database.connection()
    is_free = f"""leased_until <= {clock.now_sql(db.vendor)}
        AND worker NOT IN (SELECT id FROM django_webhooks_worker)"""
    # `leased_until` protects the lease from a claim that began before this worker had a row.
    is_available = f"(worker = %s OR {is_free})"
    return _transfer(subscription_ids, is_available, worker, to=worker, until=now + LEASE)


def release(subscription_ids: Collection[int], worker: str, free_at: datetime) -> None:
    _transfer(subscription_ids, "worker = %s", worker, to="", until=free_at)


def held_by(worker: str) -> set[int]:
    sql = "SELECT subscription_id FROM django_webhooks_endpoint WHERE worker = %s"
    return {id_ for (id_,) in rows.select(database.connection(), sql, [worker])}


def is_held_sql(db: BaseDatabaseWrapper) -> str:
    """Whether a worker, the one parameter, may send for the endpoint `p`."""
    is_fresh = f"seen_at > {clock.later_sql(MARGIN.seconds - LEASE.seconds, db.vendor)}"
    return f"p.worker = (SELECT id FROM django_webhooks_worker WHERE id = %s AND {is_fresh})"


def lock_endpoints(
    db: BaseDatabaseWrapper, columns: str, condition: str, params: rows.Values
) -> list[Any]:
    """Reads and locks them. It skips locked ones, or one subscription could delay the rest."""
    # PostgreSQL then ends the transaction if the worker freezes, which frees its locks. With a
    # savepoint, the transaction is the host's.
    if db.vendor == "postgresql" and not db.savepoint_ids:
        limit = f"set_config('idle_in_transaction_session_timeout', '{LEASE.seconds}s', true)"
        condition += f" AND (SELECT {limit} IS NOT NULL)"
    sql = f"SELECT {columns} FROM django_webhooks_endpoint WHERE {condition}"
    if db.features.has_select_for_update:
        skips = db.features.has_select_for_update_skip_locked
        sql += f" {db.ops.for_update_sql(skip_locked=skips)}"
    return rows.select(db, sql, params)


def _transfer(
    subscription_ids: Collection[int], condition: str, worker: str, *, to: str, until: datetime
) -> list[int]:
    """Changes the leases that meet the condition, whose one parameter is `worker`.

    The revision rises, so that a late answer to the last holder leaves the health alone.
    """
    if not subscription_ids:
        return []
    db = database.connection()
    with database.atomic():
        is_wanted, ids = rows.among(db, "subscription_id", subscription_ids)
        found = lock_endpoints(
            db, "subscription_id", f"{is_wanted} AND {condition}", [*ids, worker]
        )
        changed = [id_ for (id_,) in found]
        if changed:
            is_changed, ids = rows.among(db, "subscription_id", changed)
            rows.execute(
                db,
                f"""UPDATE django_webhooks_endpoint
                SET worker = %s, leased_until = %s, revision = revision + 1
                WHERE {is_changed}""",
                [to, clock.to_column(until, db.vendor), *ids],
            )
    return changed
