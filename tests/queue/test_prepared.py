import pytest
from django.db import OperationalError, connection, connections, transaction

from django_webhooks.models import database
from django_webhooks.queue import leases, prepared, rows

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "postgresql", reason="For PostgreSQL"),
]

DOUBLE = "SELECT %s::int * 2"


@pytest.fixture
def db():
    own = connections.create_connection("default")
    prepared.enable(own)
    yield own
    own.close()


def statements(db):
    return rows.select(db, "SELECT statement, generic_plans FROM pg_prepared_statements")


def test_a_statement_is_planned_once_for_all_its_parameters(db, monkeypatch):
    monkeypatch.setattr(prepared, "PLAN_SECONDS", 3600)
    assert [prepared.run(db, DOUBLE, [n]) for n in (1, 2)] == [[(2,)], [(4,)]]
    assert statements(db) == [("SELECT $1::int * 2", 2)]


def test_the_hosts_own_connections_are_left_as_they_are():
    db = database.connection()
    assert prepared.run(db, DOUBLE, [1]) == [(2,)]
    assert (statements(db), rows.select(db, "SHOW plan_cache_mode")) == ([], [("auto",)])


def test_a_lost_connection_is_djangos_error_and_the_next_one_prepares_again(db):
    [(pid,)] = prepared.run(db, "SELECT pg_backend_pid()", [])
    rows.select(connection, "SELECT pg_terminate_backend(%s, 60000)", [pid])
    with pytest.raises(OperationalError):
        prepared.run(db, DOUBLE, [1])
    db.close()
    assert prepared.run(db, DOUBLE, [1]) == [(2,)]
    assert len(statements(db)) == 1


def test_a_plan_for_an_empty_table_does_not_scan_the_backlog_that_follows(db, monkeypatch):
    monkeypatch.setattr(prepared, "PLAN_SECONDS", 3600)
    rows.execute(db, "CREATE TEMPORARY TABLE backlog (id int PRIMARY KEY); ANALYZE backlog")
    find = "SELECT * FROM backlog WHERE id = %s"
    assert prepared.run(db, find, [1]) == []
    db.set_autocommit(False)
    rows.execute(db, "INSERT INTO backlog SELECT generate_series(1, 10000)")
    assert prepared.run(db, find, [1]) == [(1,)]
    read = "SELECT seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'backlog'"
    assert rows.select(db, read) == [(0,)]


def test_a_sweep_may_scan_until_the_next_prepared_statement(db):
    prepared.run(db, DOUBLE, [1])
    prepared.allow_scans(db)
    assert rows.select(db, "SHOW enable_seqscan") == [("on",)]
    assert prepared.run(db, "SELECT current_setting('enable_seqscan')", []) == [("off",)]


@pytest.mark.parametrize(("seconds", "plans"), [(3600, 1), (0, 3)])
def test_an_old_plan_is_made_again(db, monkeypatch, seconds, plans):
    monkeypatch.setattr(prepared, "PLAN_SECONDS", seconds)
    # The planner runs an immutable function, and keeps the result.
    function = "pg_temp.once() RETURNS float8 IMMUTABLE LANGUAGE sql AS 'SELECT random()'"
    rows.execute(db, f"CREATE FUNCTION {function}")
    assert len({prepared.run(db, "SELECT pg_temp.once()", [])[0] for _ in range(3)}) == plans


def test_only_a_workers_own_transaction_is_ended_when_it_freezes(subscribe):
    ids, db = [subscribe().subscription.pk], database.connection()

    def limit_after_locking():
        with database.atomic():
            leases.lock(db, "subscription_id", ids)
            return rows.select(db, "SHOW idle_in_transaction_session_timeout")[0][0]

    assert limit_after_locking() == "15s"
    with transaction.atomic():
        assert limit_after_locking() == "0"
