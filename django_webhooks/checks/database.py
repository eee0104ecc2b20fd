"""Database set-ups that lose atomicity or text, and stored rows that the settings cannot serve.

Checks that read the database only warn: an error would block the `migrate` that may fix it.
"""

from collections.abc import Collection, Iterator
from typing import Any

from django.apps import apps
from django.core import checks
from django.db import DatabaseError, router, transaction

from django_webhooks.checks import charset
from django_webhooks.checks.setting import is_valid
from django_webhooks.events import bindings, versions
from django_webhooks.models import database
from django_webhooks.worker import rekeying, status


def check_routing(**kwargs: Any) -> list[checks.CheckMessage]:
    ours = database.alias()
    found: list[checks.CheckMessage] = []
    models = apps.get_app_config("django_webhooks").get_models()
    if any(router.db_for_write(model) != ours for model in models):
        found.append(
            checks.Error(
                "The models of django_webhooks are routed to more than one database.",
                "Route the whole app to one: its tables are joined, and written together.",
                id="django_webhooks.E040",
            )
        )
    found += [
        checks.Warning(
            f"It emits events, but is saved in {theirs!r} while they are stored in {ours!r}. A "
            "crash between the two commits loses the event.",
            "Route django_webhooks to the same database as the models that emit.",
            obj=model,
            id="django_webhooks.W041",
        )
        for model in bindings.bound_models()
        if (theirs := router.db_for_write(model)) != ours
    ]
    return found


def check_options(**kwargs: Any) -> list[checks.CheckMessage]:
    return list(_option_problems(database.connection()))


def _option_problems(db: Any) -> Iterator[checks.CheckMessage]:
    options, where = db.settings_dict["OPTIONS"], f"DATABASES[{db.alias!r}]['OPTIONS']"
    if db.vendor == "sqlite":
        mode = (options.get("transaction_mode") or "").upper()
        if mode not in ("IMMEDIATE", "EXCLUSIVE") and not db.is_in_memory_db():
            yield checks.Warning(
                "Workers write to SQLite all the time, and your own transactions would fail with "
                "'database is locked' instead of waiting.",
                f"Set {where} to {{'transaction_mode': 'IMMEDIATE', 'timeout': 20, "
                "'init_command': 'PRAGMA journal_mode=WAL'}.",
                id="django_webhooks.W042",
            )
        return
    if db.vendor not in ("mysql", "postgresql"):
        yield checks.Error(
            f"The database backend {db.vendor!r} is not supported.",
            "Route django_webhooks to PostgreSQL, MariaDB, MySQL or SQLite.",
            id="django_webhooks.E043",
        )
        return
    if "isolation_level" in options and not _reads_committed(db.vendor, options["isolation_level"]):
        yield checks.Warning(
            "The isolation level is not READ COMMITTED: a transaction may miss a new subscription, "
            "and workers and emitters may block each other.",
            f"Remove 'isolation_level' from {where}.",
            id="django_webhooks.W044",
        )
    if db.vendor == "mysql" and options.get("charset", "utf8mb4").lower() != "utf8mb4":
        yield checks.Warning(
            "The connection's character set is not utf8mb4, so an emoji in an event is an error.",
            f"Set 'charset' to 'utf8mb4' in {where}.",
            id="django_webhooks.W045",
        )


def _reads_committed(vendor: str, level: object) -> bool:
    if vendor == "mysql":
        return str(level).lower() == "read committed"
    # Needs the driver, and psycopg 2 and 3 number the levels differently.
    from django.db.backends.postgresql.psycopg_any import IsolationLevel

    return bool(level == IsolationLevel.READ_COMMITTED)


def check_contents(
    databases: Collection[str] | None = None, **kwargs: Any
) -> list[checks.CheckMessage]:
    if database.alias() not in (databases or ()):
        return []
    try:
        with transaction.atomic(database.alias()):
            return list(_content_problems(database.connection()))
    except DatabaseError:  # The tables are yet to be migrated.
        return []


def _missorts_uuids(version: tuple[int, ...]) -> bool:
    return (10, 7) <= version < (10, 10, 6) or (10, 11) <= version < (10, 11, 5)


def _content_problems(db: Any) -> Iterator[checks.CheckMessage]:
    if db.vendor == "mysql" and db.mysql_is_mariadb and _missorts_uuids(db.mysql_version):
        yield checks.Warning(
            f"MariaDB {'.'.join(map(str, db.mysql_version))} does not sort UUIDs by time, so "
            "lists, date ranges and the purge pick the wrong rows.",
            "Upgrade to MariaDB 10.11.5 or later before the tables are created.",
            id="django_webhooks.W049",
        )
    if db.vendor == "mysql" and not charset.holds_any_text():
        yield checks.Warning(
            "The tables' character set is not utf8mb4, so an emoji in an event is an error.",
            "Run ALTER TABLE … CONVERT TO CHARACTER SET utf8mb4 on each django_webhooks table.",
            id="django_webhooks.W046",
        )
    if is_valid("PROFILES"):
        for name in status.missing_profiles():
            yield checks.Warning(
                f"Subscriptions use the profile {name!r}, which is not in WEBHOOKS['PROFILES']. "
                "Their deliveries are waiting.",
                "Put the profile back, or delete those subscriptions.",
                id="django_webhooks.W047",
            )
        for pattern, ids in status.unmatched_events().items():
            yield checks.Warning(
                status.describe_unmatched(pattern, ids),
                "Declare the type again, or change the events of those subscriptions.",
                id="django_webhooks.W050",
            )
    for problem in versions.problems():
        yield checks.Warning(
            problem,
            "Declare it again, or move them to another version. Meanwhile they get the oldest.",
            id="django_webhooks.W051",
        )
    if is_valid("ENCRYPTION_KEYS") and (count := rekeying.count_unreadable()):
        yield checks.Warning(
            f"Stored secrets or URLs that no configured key opens: {count}. Their deliveries are "
            "waiting.",
            "Put the old key back in SECRET_KEY_FALLBACKS or WEBHOOKS['ENCRYPTION_KEYS'].",
            id="django_webhooks.W048",
        )
