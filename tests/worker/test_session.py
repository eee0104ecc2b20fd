"""The dispatcher's own connection."""

import select

import pytest
from django.db import OperationalError, connection, connections

from django_webhooks.models import database
from django_webhooks.queue import notify, rows
from django_webhooks.worker.session import Session

pytestmark = [
    pytest.mark.django_db(transaction=True),
    pytest.mark.skipif(connection.vendor != "postgresql", reason="For PostgreSQL"),
]

DOUBLE = "SELECT %s::int * 2"


@pytest.fixture
def own():
    db = connections.create_connection("default")
    yield db
    db.close()


@pytest.fixture
def session(own, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(database, "connection", lambda: own)
        session = Session()
    session.open()
    return session


def prepared(db):
    sql = "SELECT generic_plans FROM pg_prepared_statements WHERE statement = %s"
    return rows.select(db, sql, ["SELECT $1::int * 2"])


def hears(session):
    select.select([session.socket], [], [], 30)
    return session.take_notifications()


def test_a_statement_that_recurs_is_planned_once_for_all_its_parameters(session, own):
    assert [rows.select(own, DOUBLE, [n]) for n in (1, 2, 3)] == [[(2,)], [(4,)], [(6,)]]
    assert prepared(own) == [(2,)]


def test_the_hosts_own_connections_are_left_as_they_are(session):
    for number in range(9):
        rows.select(connection, DOUBLE, [number])
    assert prepared(connection) == []
    assert rows.select(connection, "SHOW plan_cache_mode") == [("auto",)]
    assert "server_side_binding" not in connection.settings_dict["OPTIONS"]


def test_a_plan_for_an_empty_table_does_not_scan_the_backlog_that_follows(session, own):
    rows.execute(own, "CREATE TEMPORARY TABLE backlog (id int PRIMARY KEY); ANALYZE backlog")
    find = "SELECT * FROM backlog WHERE id = %s"
    for _ in range(2):
        assert rows.select(own, find, [1]) == []
    own.set_autocommit(False)
    rows.execute(own, "INSERT INTO backlog SELECT generate_series(1, 10000)")
    assert rows.select(own, find, [1]) == [(1,)]
    read = "SELECT seq_tup_read FROM pg_stat_xact_user_tables WHERE relname = 'backlog'"
    assert rows.select(own, read) == [(0,)]


def test_a_notification_names_its_subscriptions(session):
    notify.deliveries_queued([7])
    assert hears(session) == [[7]]
    notify.workers_changed()
    assert hears(session) == [[]]


def test_a_notification_that_comes_with_an_answer_is_kept(session, own):
    notify.deliveries_queued([7])
    select.select([session.socket], [], [], 30)
    rows.select(own, DOUBLE, [1])
    assert session.has_notifications
    assert session.take_notifications() == [[7]]


def test_a_lost_connection_is_djangos_error_and_the_next_one_listens_again(session, own):
    [(pid,)] = rows.select(own, "SELECT pg_backend_pid()")
    rows.select(connection, "SELECT pg_terminate_backend(%s, 60000)", [pid])
    with pytest.raises(OperationalError):
        [session.take_notifications() for _ in range(3)]
    session.close()
    session.open()
    notify.deliveries_queued([7])
    assert hears(session) == [[7]]
