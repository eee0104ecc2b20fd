import pytest
from django.core import checks
from django.db import connection


@pytest.mark.skipif(connection.vendor != "mysql", reason="Needs MariaDB.")
@pytest.mark.parametrize(
    ("version", "named"),
    [
        ((10, 6, 20), False),
        ((10, 7, 0), True),
        ((10, 10, 5), True),
        ((10, 10, 6), False),
        ((10, 11, 4), True),
        ((10, 11, 5), False),
    ],
)
def test_a_mariadb_that_does_not_sort_uuids_by_time_is_named(db, monkeypatch, version, named):
    monkeypatch.setattr(connection, "mysql_version", version)

    found = checks.run_checks(tags=["webhooks"], databases=["default"])

    assert ("django_webhooks.W049" in [check.id for check in found]) is named
