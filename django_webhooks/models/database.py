"""Which database holds the tables, and how to open a transaction on it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from uuid import UUID

from django.apps import apps
from django.db import connections, router, transaction
from django.db.backends.base.base import BaseDatabaseWrapper
from django.db.models.expressions import RawSQL


def alias() -> str:
    """The database that takes the writes. Reads go there too: a lagging replica loses events."""
    return router.db_for_write(apps.get_model("django_webhooks", "Delivery"))


def connection() -> BaseDatabaseWrapper:
    return connections[alias()]


@contextmanager
def atomic(using: str | None = None, *, savepoint: bool = True) -> Iterator[None]:
    """`transaction.atomic` for a block that will write."""
    db: Any = connections[using or alias()]
    with ExitStack() as stack:
        # SQLite fails at once, rather than wait, when a transaction that has read meets a writer.
        if db.vendor == "sqlite" and not db.in_atomic_block:
            db.ensure_connection()
            stack.callback(setattr, db, "transaction_mode", db.transaction_mode)
            db.transaction_mode = "IMMEDIATE"
        with transaction.atomic(db.alias, savepoint=savepoint):
            yield


@contextmanager
def second_connection(using: str) -> Iterator[None]:
    """Has this thread work on a new connection, outside its open transaction."""
    first = connections[using]
    second = connections.create_connection(using)
    connections[using] = second
    try:
        yield
    finally:
        connections[using] = first
        second.close()


def on_commit(callback: Callable[[], object]) -> None:
    transaction.on_commit(callback, using=alias(), robust=True)


def listed(ids: Iterable[int | UUID]) -> RawSQL:
    """Written into the statement: a parameter for each costs more than deleting its row."""
    texts = [f"'{id_.hex}'" if isinstance(id_, UUID) else f"{id_:d}" for id_ in ids]
    return RawSQL(",".join(texts) or "NULL", ())
