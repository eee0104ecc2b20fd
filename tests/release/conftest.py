import json
from dataclasses import replace
from datetime import datetime, timedelta
from pathlib import Path

import pytest
import time_machine
from django.contrib.contenttypes.models import ContentType
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.migrations.executor import MigrationExecutor

FORMATS = {
    number: json.loads(Path(__file__).with_name(f"format_{number}.json").read_text())
    for number in (1, 2)
}
A_CENTURY = timedelta(days=36_500)


@pytest.fixture
def empty_database(transactional_db, tmp_path):
    """Points the connection at a database with no tables: not every migration can be undone."""
    usual = connection.settings_dict["NAME"]
    is_file = connection.vendor == "sqlite"
    name = str(tmp_path / "released.sqlite3") if is_file else f"{usual}_released"

    def switch_to(database):
        connection.close()
        connection.settings_dict["NAME"] = database
        ContentType.objects.clear_cache()

    def on_server(statement):
        if not is_file:
            with connection.cursor() as cursor:
                cursor.execute(statement)

    force = " WITH (FORCE)" if connection.vendor == "postgresql" else ""
    on_server(f"DROP DATABASE IF EXISTS {name}{force}")
    on_server(f"CREATE DATABASE {name}" + " CHARACTER SET utf8mb4" * (connection.vendor == "mysql"))
    switch_to(name)
    yield
    switch_to(usual)
    on_server(f"DROP DATABASE {name}{force}")


@pytest.fixture(params=FORMATS, ids=lambda number: f"format {number}")
def stored(request):
    """Each format in turn, unless the test is marked with `only_format`."""
    return FORMATS[request.param]


def only_format(number):
    return pytest.mark.parametrize("stored", [number], indirect=True, ids=[f"format {number}"])


@pytest.fixture
def released(stored, empty_database, settings, configure, ping):
    """The rows that a release wrote, in the tables that it made. Returns its models."""
    settings.SECRET_KEY = stored["known"]["secret_key"]
    profiles = dict(settings.WEBHOOKS["PROFILES"])
    profiles["standard"] = replace(profiles["standard"], secret_overlap=A_CENTURY)
    configure(PROFILES=profiles, RETENTION=A_CENTURY)

    state = MigrationExecutor(connection).migrate(list(stored["migrations"].items()))
    every = state.apps.get_models(include_auto_created=True)
    models = [model for model in every if model._meta.db_table in stored["tables"]]
    with connection.constraint_checks_disabled(), transaction.atomic():
        for table, rows in stored["tables"].items():
            _insert(table, rows)
    with connection.cursor() as cursor:
        for statement in connection.ops.sequence_reset_sql(no_style(), models):
            cursor.execute(statement)
    return state.apps


@pytest.fixture
def upgraded(released, stored):
    """Those rows after `migrate`. Returns what their writer knew."""
    call_command("migrate", verbosity=0)
    return stored["known"]


def soon_after_writing(known):
    return time_machine.travel(datetime.fromisoformat(known["written_at"]) + timedelta(minutes=5))


def _insert(table, rows):
    columns = ", ".join(map(connection.ops.quote_name, rows[0]))
    marks = ", ".join(["%s"] * len(rows[0]))
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {table}")  # Migrating makes a few content types.
        cursor.executemany(
            f"INSERT INTO {table} ({columns}) VALUES ({marks})", [[*row.values()] for row in rows]
        )
