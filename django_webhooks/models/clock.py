"""Time: stored in UTC whatever `USE_TZ` says, and told by the database when machines must agree."""

import random
import time
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Any
from uuid import UUID

from django.conf import settings
from django.db import models
from django.db.backends.base.base import BaseDatabaseWrapper

from django_webhooks.models import database

# SQLite runs inside the process, so its clock is ours.
EPOCH_SQL = {
    "postgresql": "EXTRACT(EPOCH FROM STATEMENT_TIMESTAMP())::float8",
    "mysql": "TIMESTAMPDIFF(MICROSECOND, '1970-01-01', UTC_TIMESTAMP(6)) / 1e6",
    "sqlite": "NULL",
}
# Before any time that this app stores, for a column that must say "already".
LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
_entropy = random.SystemRandom()
# Added to every reading. Only the test sandbox changes it.
ahead = timedelta(0)


def now() -> datetime:
    return datetime.now(UTC) + ahead


def seconds() -> float:
    """`now` as Unix time."""
    return time.time() + ahead.total_seconds()


def database_now() -> datetime:
    """The clock that due times and leases are set by."""
    db = database.connection()
    with db.cursor() as cursor:
        cursor.execute(f"SELECT {EPOCH_SQL[db.vendor]}")
        return from_epoch(cursor.fetchone()[0])


def now_sql(vendor: str) -> str:
    """The same clock, to compare a column with."""
    if vendor == "sqlite" or ahead:
        return literal(database_now() if ahead else now(), vendor)
    return "STATEMENT_TIMESTAMP()" if vendor == "postgresql" else "UTC_TIMESTAMP(6)"


def later_sql(seconds: int, vendor: str) -> str:
    """That clock, moved on. A negative number moves it back."""
    if vendor == "sqlite":
        return literal(now() + timedelta(seconds=seconds), vendor)
    return f"{now_sql(vendor)} + INTERVAL '{seconds:d}' SECOND"


def literal(moment: datetime, vendor: str) -> str:
    # In a CASE, PostgreSQL would take a bare literal for text.
    cast = "::timestamptz" if vendor == "postgresql" else ""
    return f"'{to_column(moment, vendor)}'{cast}"


def from_epoch(seconds: float | None) -> datetime:
    """The instant that `EPOCH_SQL` selected."""
    return datetime.fromtimestamp(seconds or time.time(), UTC) + ahead


def to_column(moment: datetime, vendor: str) -> str:
    text = moment.astimezone(UTC).isoformat(" ", "microseconds")
    return text if vendor == "postgresql" else text.removesuffix("+00:00")


def from_column(value: datetime, vendor: str) -> datetime:
    return value.astimezone(UTC) if vendor == "postgresql" else value.replace(tzinfo=UTC)


class InstantField(models.DateTimeField):
    """A datetime that is always aware, so that a clock change cannot shift or reorder it."""

    def get_prep_value(self, value: Any) -> Any:
        return self.to_python(value)

    def get_db_prep_value(
        self, value: Any, connection: BaseDatabaseWrapper, prepared: bool = False
    ) -> str | None:
        return None if value is None else to_column(self.to_python(value), connection.vendor)

    def from_db_value(
        self, value: datetime | None, expression: object, connection: BaseDatabaseWrapper
    ) -> datetime | None:
        if value is None:
            return None
        moment = from_column(value, connection.vendor)
        # Without USE_TZ, templates show a datetime as it is.
        return moment if settings.USE_TZ else moment.astimezone()


def _time_bits(seconds: float) -> int:
    ticks = int(max(seconds, 0) * 4_096_000)
    return (ticks >> 12) << 80 | 7 << 76 | (ticks & 0xFFF) << 64


def new_ids(seconds: float, count: int) -> list[str]:
    """Ascending UUIDs of version 7, as hex. They sort by time, so one index serves both."""
    start = _entropy.getrandbits(61)
    prefix = _time_bits(seconds) | 2 << 62
    return [f"{prefix | start + offset:032x}" for offset in range(count)]


def new_id() -> UUID:
    return UUID(new_ids(seconds(), 1)[0])


def id_at(seconds: float, sibling: str) -> str:
    """An id that is the same each time it is derived, so that a repeated write can be seen."""
    return _prefix_at(seconds) + sibling[19:23] + sibling[24:]


@lru_cache(maxsize=64)
def _prefix_at(seconds: float) -> str:
    """Requests that start together have the same."""
    return f"{_time_bits(seconds) >> 64:016x}"


def first_id_at(moment: datetime) -> UUID:
    """Sorts before every id made at this moment or later."""
    return UUID(int=_time_bits(moment.timestamp()))


def seconds_of(id_: str) -> float:
    return int(id_[:8] + id_[9:13], 16) / 1000
