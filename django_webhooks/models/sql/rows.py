"""Batches of plain rows, for the paths where model instances would cost more than the work."""

import json
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

Row = Mapping[str, Any]


def id_list(ids: Iterable[int]) -> str:
    """Integers written into the statement, which spares the driver a placeholder for each."""
    return ",".join([f"{id_:d}" for id_ in ids]) or "NULL"


def select(db: BaseDatabaseWrapper, sql: str, params: Sequence[Any] | None = None) -> list[Any]:
    with db.cursor() as cursor:
        cursor.execute(sql, params)
        return list(cursor.fetchall())


def execute(db: BaseDatabaseWrapper, sql: str, params: Sequence[Any] | None = None) -> None:
    with db.cursor() as cursor:
        cursor.execute(sql, params)


def insert(db: BaseDatabaseWrapper, model: type[models.Model], rows: Sequence[Row]) -> None:
    """Inserts rows that all have the same columns, in the same order."""
    if not rows:
        return
    table = model._meta.db_table
    columns = ", ".join(rows[0])
    if db.vendor == "postgresql":
        _from_json(db, f"INSERT INTO {table} ({columns}) SELECT {columns} FROM {{}}", table, rows)
    else:
        marks = ", ".join(["%s"] * len(rows[0]))
        with db.cursor() as cursor:
            cursor.executemany(
                f"INSERT INTO {table} ({columns}) VALUES ({marks})",
                [tuple(row.values()) for row in rows],
            )


def update(db: BaseDatabaseWrapper, model: type[models.Model], rows: Sequence[Row]) -> None:
    """Gives each row its own values. The first column is the key."""
    if not rows:
        return
    table = model._meta.db_table
    key, *columns = rows[0]
    if db.vendor == "postgresql":
        changes = ", ".join(f"{column} = r.{column}" for column in columns)
        sql = f"UPDATE {table} t SET {changes} FROM {{}} r WHERE t.{key} = r.{key}"
        _from_json(db, sql, table, rows)
    else:
        changes = ", ".join(f"{column} = %s" for column in columns)
        with db.cursor() as cursor:
            cursor.executemany(
                f"UPDATE {table} SET {changes} WHERE {key} = %s",
                [[row[column] for column in (*columns, key)] for row in rows],
            )


def _from_json(db: BaseDatabaseWrapper, sql: str, table: str, rows: Sequence[Row]) -> None:
    # psycopg adapts each parameter in Python; one JSON document is encoded and parsed in C.
    source = f"json_populate_recordset(NULL::{table}, %s)"
    execute(db, sql.format(source), [json.dumps(rows, separators=(",", ":"))])
