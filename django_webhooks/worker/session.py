"""The database connection of a worker's dispatcher, which runs none of the host's code.

On PostgreSQL it prepares the statements that recur, and receives the notifications. It does neither
behind a pooler, which lends one session to many.
"""

from contextlib import suppress
from typing import Any

from django.db import Error

from django_webhooks.models import database
from django_webhooks.queue import notify, rows

# Planning each statement anew adds about a fifth to an event's cost, so they keep their plans. But
# a plan that was made for small tables would scan a sudden backlog, ten times slower or more.
# Every statement here has an index, and is too short to be worth compiling.
_PLANNING = "SET plan_cache_mode = force_generic_plan; SET enable_seqscan = off; SET jit = off"


class Session:
    """Make it and use it on one thread."""

    def __init__(self) -> None:
        self._db: Any = database.connection()
        self._connection: Any = None
        self._payloads: list[str] = []
        self.is_listening = False
        if self._db.vendor == "postgresql":
            # Django's usual cursors write the parameters into the text.
            options = {**self._db.settings_dict["OPTIONS"], "server_side_binding": True}
            self._db.settings_dict = {**self._db.settings_dict, "OPTIONS": options}

    def open(self) -> None:
        """Connects, unless it is connected."""
        self._db.queries_log.clear()  # It fills up under DEBUG.
        if self._connection is not None and self._connection is self._db.connection:
            return
        self.close()
        self._db.ensure_connection()
        connection = self._db.connection
        if self._db.vendor == "postgresql" and self._is_own():
            if hasattr(connection, "pgconn"):  # Only psycopg 3 prepares.
                rows.execute(self._db, _PLANNING)
                connection.prepare_threshold = 1
                connection.pgconn.notify_handler = self._receive
                rows.keep_cursor(self._db, connection.cursor())
            rows.execute(self._db, f"LISTEN {notify.CHANNEL}")
            self.is_listening = True
        self._connection = connection

    def close(self) -> None:
        self.is_listening = False
        self._connection = None
        rows.keep_cursor(self._db, None)
        with suppress(Error):
            self._db.close()

    @property
    def socket(self) -> int | None:
        """It becomes readable when a notification comes."""
        return self._connection.fileno() if self.is_listening else None

    @property
    def has_notifications(self) -> bool:
        """Whether some came with the answer to a statement, and so have left the socket."""
        if self.is_listening and not hasattr(self._connection, "pgconn"):
            return bool(self._connection.notifies)
        return bool(self._payloads)

    def take_notifications(self) -> list[list[int]]:
        """The subscriptions that each one names. One that names none is about them all."""
        if self.is_listening:
            with self._db.wrap_database_errors:
                self._read_socket()
        payloads = self._payloads
        self._payloads = []
        return [notify.subscriptions_in(payload) for payload in payloads]

    def _read_socket(self) -> None:
        connection = self._connection
        if hasattr(connection, "pgconn"):
            connection.pgconn.consume_input()
            while notification := connection.pgconn.notifies():
                self._receive(notification)
        else:
            connection.poll()
            self._payloads += [notification.payload for notification in connection.notifies]
            connection.notifies.clear()

    def _receive(self, notification: Any) -> None:
        self._payloads.append(notification.extra.decode(errors="replace"))

    def _is_own(self) -> bool:
        [(pid,)] = rows.select(self._db, "SELECT pg_backend_pid()")
        return bool(pid == self._db.connection.info.backend_pid)
