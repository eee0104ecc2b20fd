"""Batches of plain rows, for the paths where model instances would cost more than the work."""

import json
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from functools import cache
from typing import Any

from django.db import connections, models
from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.models import clock
from django_webhooks.queue import prepared

Row = Mapping[str, Any]
Values = Sequence[Any]

_to_json = json.JSONEncoder(
    ensure_ascii=False, check_circular=False, separators=(",", ":"), default=datetime.isoformat
).encode


def id_list(ids: Iterable[int]) -> str:
    """Integers written into the statement, which spares the driver a placeholder for each."""
    return ",".join(map(int.__repr__, ids)) or "NULL"


def among(db: BaseDatabaseWrapper, column: str, ids: Iterable[int]) -> tuple[str, list[Any]]:
    """A condition and its parameters. On PostgreSQL it is the same text for any ids."""
    if db.vendor == "postgresql":
        return f"{column} = ANY(%s::bigint[])", [array(list(ids))]
    return f"{column} IN ({id_list(ids)})", []


def select(db: BaseDatabaseWrapper, sql: str, params: Sequence[Any] | None = None) -> list[Any]:
    with db.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall())


def execute(db: BaseDatabaseWrapper, sql: str, params: Sequence[Any] | None = None) -> None:
    with db.cursor() as cursor:
        cursor.execute(sql, params)


def insert(db: BaseDatabaseWrapper, model: type[models.Model], rows: Sequence[Row]) -> None:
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

    def add(self, sql: str, params: Sequence[Any] = ()) -> None:
        if self._together:
            self._statements.append(sql)
            self._params += params
        else:
            execute(self._db, sql, params)

    def insert(
        self, model: type[models.Model], names: Sequence[str], rows: Sequence[Values]
    ) -> None:
        into = f"INSERT INTO {model._meta.db_table} ({', '.join(names)})"
        if rows and self._together:
            source, params = self._unnest(model, names, rows)
            self.add(f"{into} {source}", params)
        elif rows:
            self._each(f"{into} VALUES ({', '.join(['%s'] * len(names))})", model, names, rows)

    def update(
        self, model: type[models.Model], names: Sequence[str], rows: Sequence[Values]
    ) -> None:
        """Gives each row its own values. The first column is the key."""
        table, (key, *rest) = model._meta.db_table, names
        if rows and self._together:
            source, params = self._unnest(model, names, rows)
            self.add(
                f"""UPDATE {table} t SET {", ".join(f"{name} = r.{name}" for name in rest)}
                FROM ({source}) r WHERE t.{key} = r.{key}""",
                params,
            )
        elif rows:
            sql = (
                f"UPDATE {table} SET {', '.join(f'{name} = %s' for name in rest)} WHERE {key} = %s"
            )
            self._each(sql, model, [*rest, key], [(*row[1:], row[0]) for row in rows])

    def finish(self) -> None:
        if self._statements:
            *first, last = self._statements
            steps = ", ".join(f"step{number} AS ({sql})" for number, sql in enumerate(first))
            sql = f"WITH {steps} {last}" if first else last
            prepared.run(self._db, sql, self._params)

    def _unnest(
        self, model: type[models.Model], names: Sequence[str], rows: Sequence[Values]
    ) -> tuple[str, list[Any]]:
        """A query for the rows, and its parameters.

        A column goes as an array, since psycopg would adapt each value by itself, in Python.
        One that holds the same in every row goes as that value, except the first, which
        gives the number of rows.
        """
        selected, params = [], list[Any]()
        for name, values in zip(names, zip(*rows, strict=True), strict=True):
            type_, first = _column_type(model, name, self._db.alias), values[0]
            if type(first) is float and type_.startswith("timestamp"):
                # Printing an integer costs a fifth of what a float does.
                params.append(array([round(value * 1e6) for value in values]))
                selected.append(f"TO_TIMESTAMP(unnest(%s::bigint[]) / 1e6::float8) AS {name}")
            elif selected and values[-1] == first and values.count(first) == len(values):
                params.append(first)
                selected.append(f"%s::{type_} AS {name}")
            else:
                params.append(array(values))
                selected.append(f"unnest(%s::{type_}[]) AS {name}")
        return f"SELECT {', '.join(selected)}", params

    def _each(
        self, sql: str, model: type[models.Model], names: Sequence[str], rows: Sequence[Values]
    ) -> None:
        db, columns = self._db, list(zip(*rows, strict=True))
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


def array(values: Values) -> str:
    """PostgreSQL's form of an array. It is JSON's but for the brackets and the escapes."""
    text = _to_json(values)[1:-1]
    if "\\" in text:
        text = ",".join(["NULL" if value is None else _quoted(value) for value in values])
    return f"{{{text}}}"


def _quoted(text: str) -> str:
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"') + '"'
