"""Adds a column to a table that `emit` uses, even while a backup or a long transaction reads it.

Every write queues behind an `ALTER TABLE` that waits for its lock. So this one gives way, and
tries again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from time import sleep
from typing import Any

from django.db import OperationalError, migrations, transaction

# PostgreSQL cancels an autovacuum only for a statement that has waited a second.
WAIT_SECONDS = 2
PAUSE_SECONDS = 3
POSTGRESQL_TIMEOUT = "55P03"
MYSQL_TIMEOUT = 1205


class AddFieldOnline(migrations.AddField):
    """Only for a field that takes one statement: MariaDB cannot undo half of a try."""

    def database_forwards(self, app_label: str, schema_editor: Any, *states: Any) -> None:
        while True:
            try:
                with _waiting_briefly(schema_editor.connection):
                    return super().database_forwards(app_label, schema_editor, *states)
            except OperationalError as error:
                if not _is_lock_timeout(error):
                    raise
            print(f"\n  Waiting for a transaction that uses the {self.model_name} table to end.")
            sleep(PAUSE_SECONDS)


@contextmanager
def _waiting_briefly(db: Any) -> Iterator[None]:
    if db.vendor == "postgresql":
        with transaction.atomic(db.alias), db.cursor() as cursor:
            cursor.execute(f"SET LOCAL lock_timeout = '{WAIT_SECONDS:d}s'")
            yield
    elif db.vendor == "mysql":
        with db.cursor() as cursor:
            cursor.execute("SET @webhooks_usual_wait = @@lock_wait_timeout")
            cursor.execute(f"SET lock_wait_timeout = {WAIT_SECONDS:d}")
            try:
                yield
            finally:
                cursor.execute("SET lock_wait_timeout = @webhooks_usual_wait")
    else:
        yield


def _is_lock_timeout(error: OperationalError) -> bool:
    # psycopg 3 and psycopg2 name the code differently.
    codes = [getattr(error.__cause__, name, None) for name in ("sqlstate", "pgcode")]
    return POSTGRESQL_TIMEOUT in codes or MYSQL_TIMEOUT in error.args
