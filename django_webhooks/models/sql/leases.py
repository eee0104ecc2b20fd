"""The queries by which workers agree on who sends to whom."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.models import clock, database
from django_webhooks.models.sql import rows

LEASE = timedelta(seconds=15)


@contextmanager
def brief_transaction() -> Iterator[BaseDatabaseWrapper]:
    """A worker's transaction. PostgreSQL ends it if the worker freezes, which frees its locks."""
    db = database.connection()
    outermost = not db.in_atomic_block
    with database.atomic():
        if outermost and db.vendor == "postgresql":
            rows.execute(db, f"SET LOCAL idle_in_transaction_session_timeout = '{LEASE.seconds}s'")
        yield db


def skip_locked(db: BaseDatabaseWrapper) -> str:
    """A worker never waits for a row: that would let one subscription delay the rest."""
    if not db.features.has_select_for_update:
        return ""
    return db.ops.for_update_sql(skip_locked=db.features.has_select_for_update_skip_locked)


def claim(subscription_ids: Collection[int], worker: str, now: datetime) -> list[int]:
    """Takes the leases that are free and renews this worker's. Returns the ones it now holds."""
    return _transfer(subscription_ids, worker, to=worker, until=now + LEASE)


def release(subscription_ids: Collection[int], worker: str, free_at: datetime) -> None:
    _transfer(subscription_ids, worker, to="", until=free_at)


def _transfer(ids: Collection[int], worker: str, *, to: str, until: datetime) -> list[int]:
    """Changes the leases that are this worker's or nobody's."""
    if not ids:
        return []
    with brief_transaction() as db:
        found = rows.select(
            db,
            f"""SELECT subscription_id FROM django_webhooks_endpoint
            WHERE subscription_id IN ({rows.id_list(ids)})
                AND (worker = %s OR leased_until <= {clock.now_sql(db.vendor)})
            {skip_locked(db)}""",
            [worker],
        )
        changed = [id_ for (id_,) in found]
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
