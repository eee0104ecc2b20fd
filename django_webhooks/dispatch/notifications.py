"""Hears notifications on PostgreSQL. Without them, the poll finds the same work."""

import logging
import selectors
import time
from collections.abc import Callable, Iterator
from threading import Thread
from typing import Any

from django_webhooks.models import database
from django_webhooks.models.sql import notify

logger = logging.getLogger("django_webhooks")


class Notifications:
    def __init__(self, notice: Callable[[list[int]], None]) -> None:
        """`notice` is given the subscriptions that have new work. No ids stand for any."""
        self.is_listening = False
        self._notice = notice
        if database.connection().vendor == "postgresql":
            Thread(target=self._serve, name="webhooks-notifications", daemon=True).start()

    def _serve(self) -> None:
        db: Any = database.connection()
        while True:
            try:
                if not notify.listen(db):
                    return
                self.is_listening = True
                self._notice([])
                for payload in _payloads(db.connection):
                    self._notice([int(id_) for id_ in payload.split(",") if id_.isdecimal()])
            except Exception as error:
                logger.debug("Not listening for notifications: %s", error)
            finally:
                self.is_listening = False
                db.close()
            time.sleep(1)


def _payloads(connection: Any) -> Iterator[str]:
    if callable(connection.notifies):
        yield from (note.payload for note in connection.notifies())
        return
    with selectors.DefaultSelector() as selector:  # psycopg2
        selector.register(connection, selectors.EVENT_READ)
        while selector.select():
            connection.poll()
            while connection.notifies:
                yield connection.notifies.pop(0).payload
