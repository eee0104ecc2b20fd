from contextlib import closing

import pytest
from django.core.management import call_command
from django.db import connection

from django_webhooks.migrations import _columns
from tests.release.conftest import only_format


@only_format(2)
@pytest.mark.skipif(connection.vendor == "sqlite", reason="It has one lock for all tables.")
def test_a_migration_gives_way_to_writers_while_a_long_transaction_reads(released, monkeypatch):
    readers = {table: connection.copy() for table in ("endpoint", "event")}
    for table, reader in readers.items():
        reader.set_autocommit(False)
        reader.cursor().execute(f"SELECT COUNT(*) FROM django_webhooks_{table}")

    def write_and_end_a_reader(seconds):
        table = next(iter(readers))
        with closing(connection.copy()) as writer:
            writer.cursor().execute(f"DELETE FROM django_webhooks_{table} WHERE 1 = 0")
        readers.pop(table).close()

    monkeypatch.setattr(_columns, "WAIT_SECONDS", 1)
    monkeypatch.setattr(_columns, "sleep", write_and_end_a_reader)

    call_command("migrate", verbosity=0)

    assert not readers
