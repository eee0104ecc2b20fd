"""The queries by which workers agree on who sends to whom."""

from collections.abc import Collection, Sequence
from datetime import datetime, timedelta
from typing import Any

from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.models import clock, database
from django_webhooks.queue import prepared, rows

LEASE = timedelta(seconds=15)


def lock(
    db: BaseDatabaseWrapper,
    columns: str,
    ids: Collection[int],
    condition: str = "",
    params: Sequence[str] = (),
) -> list[Any]:
    """Reads and locks endpoints. It skips locked ones, or one subscription could delay the rest."""
    among, own = rows.among(db, "subscription_id", ids)
    # PostgreSQL then ends the transaction if the worker freezes, which frees its locks. With a
    # savepoint, the transaction is the host's.
    if db.vendor == "postgresql" and not db.savepoint_ids:
        limit = f"set_config('idle_in_transaction_session_timeout', '{LEASE.seconds}s', true)"
        condition += f" AND (SELECT {limit} IS NOT NULL)"
    if db.features.has_select_for_update:
        skips = db.features.has_select_for_update_skip_locked
        condition += f" {db.ops.for_update_sql(skip_locked=skips)}"
    sql = f"SELECT {columns} FROM django_webhooks_endpoint WHERE {among}{condition}"
    return prepared.run(db, sql, [*own, *params])


def claim(subscription_ids: Collection[int], worker: str, now: datetime) -> list[int]:
    """Takes the leases that are free and renews this worker's. Returns the ones it now holds."""
    return _transfer(subscription_ids, worker, to=worker, until=now + LEASE)


def release(subscription_ids: Collection[int], worker: str, free_at: datetime) -> None:
    _transfer(subscription_ids, worker, to="", until=free_at)


def _transfer(ids: Collection[int], worker: str, *, to: str, until: datetime) -> list[int]:
    """Changes the leases that are this worker's or nobody's."""
    if not ids:
        return []
    db = database.connection()
    with database.atomic():
        is_free = f" AND (worker = %s OR leased_until <= {clock.now_sql(db.vendor)})"
        changed = [id_ for (id_,) in lock(db, "subscription_id", ids, is_free, [worker])]
        rows.execute(
            db,
            f"""UPDATE django_webhooks_endpoint SET worker = %s, leased_until = %s
            WHERE subscription_id IN ({rows.id_list(changed)})""",
            [to, clock.to_column(until, db.vendor)],
        )
    return changed


def beat(worker: str, now: datetime, trouble: str) -> bool:
    """False if the worker has no row."""
    db = database.connection()
    with db.cursor() as cursor:
        cursor.execute(
            "UPDATE django_webhooks_worker SET seen_at = %s, trouble = %s WHERE id = %s",
            [clock.to_column(now, db.vendor), trouble, worker],
        )
        return bool(cursor.rowcount)


def workers_seen_since(moment: datetime) -> list[str]:
    db = database.connection()
    found = rows.select(
        db,
        "SELECT id FROM django_webhooks_worker WHERE seen_at > %s",
        [clock.to_column(moment, db.vendor)],
    )
    return [id_ for (id_,) in found]
