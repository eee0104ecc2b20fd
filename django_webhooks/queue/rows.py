"""Plain rows in batches, for the paths where model instances would cost more than the work."""

import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import UTC, datetime
from functools import cache
from typing import Any

from django.db import connections, models
from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.models import clock

Values = Sequence[Any]

_to_json = json.JSONEncoder(ensure_ascii=False, default=datetime.isoformat).encode


def id_list(ids: Iterable[int]) -> str:
    """Integers written into the statement, which spares the driver a placeholder for each."""
    return ",".join(map(int.__repr__, ids)) or "NULL"


def id_array(ids: Iterable[int]) -> str:
    """The same as one parameter, for PostgreSQL."""
    return "{" + ",".join(map(int.__repr__, ids)) + "}"


def among(db: BaseDatabaseWrapper, column: str, ids: Iterable[int]) -> tuple[str, list[Any]]:
    """A condition and its parameters. On PostgreSQL it is the same text for any ids."""
    if db.vendor == "postgresql":
        return f"{column} = ANY(%s::bigint[])", [id_array(ids)]
    return f"{column} IN ({id_list(ids)})", []


def not_among(db: BaseDatabaseWrapper, column: str, ids: Iterable[int]) -> tuple[str, list[Any]]:
    if db.vendor == "postgresql":
        return f"{column} NOT IN (SELECT unnest(%s::bigint[]))", [id_array(ids)]
    # No row has the id 0, and the list must not be empty.
    return f"{column} NOT IN ({id_list([0, *ids])})", []


def select(db: BaseDatabaseWrapper, sql: str, params: Values | None = None) -> list[Any]:
    with db.wrap_database_errors, _cursor(db) as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall())


def execute(db: BaseDatabaseWrapper, sql: str, params: Values | None = None) -> int:
    """Returns the number of rows that it changed."""
    with db.wrap_database_errors, _cursor(db) as cursor:
        cursor.execute(sql, params)
        return int(cursor.rowcount)


def keep_cursor(db: Any, cursor: Any) -> None:
    """Has these functions use one cursor of the driver, or with None a new one each time.

    In everyday traffic, making a cursor costs as much as running its statement.
    """
    db.webhooks_cursor = cursor


def _cursor(db: BaseDatabaseWrapper) -> AbstractContextManager[Any]:
    kept = getattr(db, "webhooks_cursor", None)
    return db.cursor() if kept is None else nullcontext(kept)


def insert(
    db: BaseDatabaseWrapper, model: type[models.Model], rows: Sequence[Mapping[str, Any]]
) -> None:
    """Inserts rows that all have the same columns, in the same order."""
    if rows:
        writes = Writes(db)
        writes.insert(model, tuple(rows[0]), [tuple(row.values()) for row in rows])
        writes.finish()


class Writes:
    """Changes to different rows, in a transaction. PostgreSQL gets them all as one statement.

    A time may be given as a datetime or as Unix time.
    """

    def __init__(self, db: BaseDatabaseWrapper) -> None:
        self._db = db
        self._together = db.vendor == "postgresql"
        self._statements: list[str] = []
        self._params: list[Any] = []

    def add(self, sql: str, params: Values = ()) -> None:
        if self._together:
            self._statements.append(sql)
            self._params += params
        else:
            execute(self._db, sql, params)

    def insert(
        self, model: type[models.Model], names: Sequence[str], rows: Sequence[Values]
    ) -> None:
        if not rows:
            return
        into = f"INSERT INTO {model._meta.db_table} ({', '.join(names)})"
        if self._together:
            source, params = self._source(model, names, rows)
            self.add(f"{into} {source}", params)
        else:
            self._for_each(f"{into} VALUES ({', '.join(['%s'] * len(names))})", model, names, rows)

    def update(
        self, model: type[models.Model], names: Sequence[str], rows: Sequence[Values]
    ) -> None:
        """Gives each row its own values. The first column is the key."""
        if not rows:
            return
        table = model._meta.db_table
        key, *others = names
        if self._together:
            source, params = self._source(model, names, rows)
            assignments = ", ".join(f"{name} = new.{name}" for name in others)
            is_changed, keys = among(self._db, f"old.{key}", [row[0] for row in rows])
            self.add(
                f"""UPDATE {table} old SET {assignments} FROM ({source}) new
                WHERE {is_changed} AND old.{key} = new.{key}""",
                [*params, *keys],
            )
        else:
            assignments = ", ".join(f"{name} = %s" for name in others)
            sql = f"UPDATE {table} SET {assignments} WHERE {key} = %s"
            self._for_each(sql, model, [*others, key], [(*row[1:], row[0]) for row in rows])

    def finish(self) -> None:
        if not self._statements:
            return
        *first, last = self._statements
        steps = ", ".join(f"step{number} AS ({sql})" for number, sql in enumerate(first))
        execute(self._db, f"WITH {steps} {last}" if first else last, self._params)

    def _source(
        self, model: type[models.Model], names: Sequence[str], rows: Sequence[Values]
    ) -> tuple[str, list[Any]]:
        """A query that gives the rows, and its parameters.

        Each column is one JSON array, since psycopg would adapt each value by itself, in Python.
        One that is the same in every row is just that value.
        """
        selected: list[str] = []
        params: list[Any] = []
        for name, values in zip(names, zip(*rows, strict=True), strict=True):
            type_ = _column_type(model, name, self._db.alias)
            is_time = type_.startswith("timestamp") and isinstance(values[0], float)
            # The first column gives the number of rows.
            if selected and not is_time and values.count(values[0]) == len(values):
                source = "%s"
                params.append(values[0])
            else:
                source = "json_array_elements_text(%s)"
                params.append(_to_json(values))
            value = f"TO_TIMESTAMP({source}::float8)" if is_time else f"{source}::{type_}"
            selected.append(f"{value} AS {name}")
        return f"SELECT {', '.join(selected)}", params

    def _for_each(
        self, sql: str, model: type[models.Model], names: Sequence[str], rows: Sequence[Values]
    ) -> None:
        db = self._db
        columns = list(zip(*rows, strict=True))
        for index, name in enumerate(names):
            if _column_type(model, name, db.alias).startswith("datetime"):
                columns[index] = tuple([_time(value, db.vendor) for value in columns[index]])
        with db.cursor() as cursor:
            cursor.executemany(sql, list(zip(*columns, strict=True)))


@cache
def _column_type(model: type[models.Model], name: str, alias: str) -> str:
    field: Any = model._meta.get_field(name)
    return str(field.db_type(connections[alias]))


def _time(value: datetime | float | str | None, vendor: str) -> str | None:
    if isinstance(value, float):
        value = datetime.fromtimestamp(value, UTC)
    return clock.to_column(value, vendor) if isinstance(value, datetime) else value
