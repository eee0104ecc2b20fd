"""Spares PostgreSQL planning a worker's statements anew, which can cost more than running them."""

from collections.abc import Sequence
from time import monotonic
from typing import Any

# A plan that was made for an empty table would scan it for ever.
PLAN_SECONDS = 1.0


class Session:
    """Prepares statements on one connection, if it is psycopg 3's and no pooler shares it."""

    def __init__(self, db: Any) -> None:
        self.connection, self._planned_at = db.connection, monotonic()
        self.can_prepare = hasattr(db.connection, "prepare_threshold") and is_own_session(db)
        if self.can_prepare:
            self.connection.prepare_threshold = self.connection.prepare_threshold or 5
            # With unknown limits a plan can look costly enough to be compiled, which takes long.
            self.connection.execute("SET plan_cache_mode = force_generic_plan; SET jit = off")
            # Django's own cursors write the parameters into the text.
            self._cursor = db.Database.Cursor(self.connection)

    def run(self, sql: str, params: Sequence[Any]) -> list[Any]:
        if monotonic() > self._planned_at + PLAN_SECONDS:
            self.connection.execute("DISCARD PLANS")
            self._planned_at = monotonic()
        cursor = self._cursor.execute(sql, params, prepare=True, binary=True)
        return cursor.fetchall() if cursor.pgresult.nfields else []


def enable(db: Any) -> None:
    """For a connection that runs none of the host's code."""
    if db.vendor == "postgresql":
        db.webhooks_session = None


def run(db: Any, sql: str, params: Sequence[Any]) -> list[Any]:
    """Runs SQL that recurs with other parameters, and returns its rows if it has any."""
    if hasattr(db, "webhooks_session"):
        with db.wrap_database_errors:
            if not db.webhooks_session or db.webhooks_session.connection is not db.connection:
                db.ensure_connection()
                db.webhooks_session = Session(db)
            if db.webhooks_session.can_prepare:
                return list(db.webhooks_session.run(sql, params))
    with db.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if cursor.description else []


def is_own_session(db: Any) -> bool:
    """False behind a pooler, which lends one session to many."""
    with db.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return bool(cursor.fetchone()[0] == db.connection.info.backend_pid)
