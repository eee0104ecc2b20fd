"""Spares PostgreSQL planning a worker's statements anew, which can cost more than running them."""

from collections.abc import Sequence
from time import monotonic
from typing import Any

# A plan is made for the size that its tables have at the time.
PLAN_SECONDS = 1.0


class Statements:
    """Prepares them if the driver is psycopg 3, and no pooler shares the session."""

    def __init__(self) -> None:
        self._connection: Any = None
        self._cursor: Any = None
        self._planned_at = monotonic()
        self._may_scan = True

    def cursor(self, db: Any) -> Any:
        # In a transaction, a rollback would undo the settings.
        if not db.in_atomic_block:
            db.ensure_connection()
            if db.connection is not self._connection:
                self._start(db)
            # A backlog can commit just after a plan was made for its empty table.
            self.allow_scans(db, False)
        if self._may_scan or db.connection is not self._connection:
            return None
        if monotonic() > self._planned_at + PLAN_SECONDS:
            db.connection.execute("DISCARD PLANS")
            self._planned_at = monotonic()
        return self._cursor

    def allow_scans(self, db: Any, allowed: bool) -> None:
        if self._cursor and db.connection is self._connection and allowed != self._may_scan:
            db.connection.execute(f"SET enable_seqscan = {allowed}")
            self._may_scan = allowed

    def _start(self, db: Any) -> None:
        self._cursor, self._may_scan = None, True
        if hasattr(db.connection, "prepare_threshold") and is_own_session(db):
            db.connection.prepare_threshold = 5  # Django's None forbids it.
            # With unknown limits a plan can look costly enough to be compiled, which takes long.
            db.connection.execute("SET plan_cache_mode = force_generic_plan; SET jit = off")
            # Django's own cursors write the parameters into the text.
            self._cursor = db.Database.Cursor(db.connection)
        self._connection = db.connection


def allow_scans(db: Any) -> None:
    """For a query that is meant to read a whole table. It lasts until the next `run`."""
    if hasattr(db, "webhooks_statements"):
        with db.wrap_database_errors:
            db.webhooks_statements.allow_scans(db, True)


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
