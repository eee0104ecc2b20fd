"""Hears notifications on PostgreSQL. Without it, the dispatcher's poll finds the same work."""

import logging
from collections.abc import Callable, Iterator
from select import select
from threading import Event, Thread
from typing import Any

from django_webhooks.models import database
from django_webhooks.models.sql import notify

logger = logging.getLogger("django_webhooks")

RECONNECT_SECONDS = 1.0


class Wakeups:
    def __init__(self, wake: Callable[[list[int]], None]) -> None:
        self.is_listening = False
        self._wake = wake
        self._closed = Event()

    def start(self) -> None:
        if database.connection().vendor == "postgresql":
            Thread(target=self._serve, name="webhooks-wakeups", daemon=True).start()

    def close(self) -> None:
        self._closed.set()

    def _serve(self) -> None:
        db: Any = database.connection()
        while not self._closed.is_set():
            try:
                if not notify.listen(db):
                    return
                self.is_listening = True
                for payload in self._payloads(db.connection):
                    self._wake([int(id_) for id_ in payload.split(",") if id_])
            except Exception as error:
                logger.debug("Not listening for notifications: %s", error)
            finally:
                self.is_listening = False
                db.close()
            self._closed.wait(RECONNECT_SECONDS)

    def _payloads(self, connection: Any) -> Iterator[str]:
        while not self._closed.is_set():
            if callable(connection.notifies):
                yield from (note.payload for note in connection.notifies(timeout=RECONNECT_SECONDS))
            elif select([connection], [], [], RECONNECT_SECONDS)[0]:  # psycopg2
                connection.poll()
                while connection.notifies:
                    yield connection.notifies.pop(0).payload
