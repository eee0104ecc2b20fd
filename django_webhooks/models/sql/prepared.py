"""Spares PostgreSQL planning a worker's statements anew, which can cost more than running them."""

from collections.abc import Sequence
from time import monotonic
from typing import Any

# A plan is made for the size that its tables have at the time.
PLAN_SECONDS = 1.0
# A backlog can commit just after a plan was made for an empty table, so that must not scan it.
# And with unknown limits a plan can look costly enough to be compiled, which takes long.
SETTINGS = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off"


class Statements:
    """Prepares them if the driver is psycopg 3, and no pooler shares the session."""

    def __init__(self) -> None:
        self._connection: Any = None
        self._cursor: Any = None
        self._planned_at = monotonic()

    def cursor(self, db: Any) -> Any:
        # In a transaction, a rollback would undo the settings.
        if not (db.in_atomic_block or (db.connection and db.connection is self._connection)):
            db.ensure_connection()
            self._cursor = None
            if hasattr(db.connection, "prepare_threshold") and is_own_session(db):
                db.connection.prepare_threshold = 5  # Django's None forbids it.
                db.connection.execute(SETTINGS)
                # Django's own cursors write the parameters into the text.
                self._cursor = db.Database.Cursor(db.connection)
            self._connection = db.connection
        if not self._cursor or db.connection is not self._connection:
            return None
        if monotonic() > self._planned_at + PLAN_SECONDS:
            db.connection.execute("DISCARD PLANS")
            self._planned_at = monotonic()
        return self._cursor


def enable(db: Any) -> None:
    """For a connection that runs none of the host's code."""
    if db.vendor == "postgresql":
        db.webhooks_statements = Statements()


def run(db: Any, sql: str, params: Sequence[Any]) -> list[Any]:
    """Runs SQL that recurs with other parameters, and returns its rows if it has any."""
    with db.wrap_database_errors:
        if hasattr(db, "webhooks_statements") and (cursor := db.webhooks_statements.cursor(db)):
            cursor.execute(sql, params, prepare=True, binary=True)
            return list(cursor.fetchall()) if cursor.pgresult.nfields else []
    with db.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall()) if cursor.description else []


def is_own_session(db: Any) -> bool:
    """False behind a pooler, which lends one session to many."""
    with db.cursor() as cursor:
        cursor.execute("SELECT pg_backend_pid()")
        return bool(cursor.fetchone()[0] == db.connection.info.backend_pid)
