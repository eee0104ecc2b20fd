"""Projects whose settings cannot be changed in a running process."""

import sqlite3
from contextlib import closing

from django.conf import settings


def test_our_tables_in_a_second_database(host, new_database, receiver):
    databases = {"default": new_database("main"), "webhooks": new_database("webhooks")}
    manage = host(DATABASES=databases, DATABASE_ROUTERS=["tests.deployment.routers.OwnDatabase"])

    manage.play("whole_life", receiver.url(), "default", "webhooks")

    assert [request.json()["data"] for request in receiver.requests] == [{"committed": True}] * 2
    for alias, used in (("default", False), ("webhooks", True)):
        with closing(sqlite3.connect(databases[alias]["NAME"])) as db:
            sql = "SELECT seq FROM sqlite_sequence WHERE name = 'django_webhooks_delivery' AND seq"
            assert bool(db.execute(sql).fetchall()) is used


def test_role_groups_in_the_users_database_are_read_before_they_are_deleted(host, new_database):
    databases = {"default": new_database("main"), "webhooks": new_database("webhooks")}
    manage = host(DATABASES=databases, DATABASE_ROUTERS=["tests.deployment.routers.OwnDatabase"])

    manage.play("upgrade_a_member_of_an_edited_group", "default", "webhooks")


def test_a_read_replica_is_never_asked(host, new_database, receiver):
    manage = host(
        DATABASES={"default": new_database("main"), "replica": new_database("replica")},
        DATABASE_ROUTERS=["tests.deployment.routers.EmptyReplica"],
    )

    manage.play("whole_life", receiver.url(), "default")

    assert len(receiver.requests) == 2


def test_a_custom_user_model(host, new_database, receiver):
    manage = host(
        DATABASES={"default": new_database("main")},
        INSTALLED_APPS=[*settings.INSTALLED_APPS, "tests.deployment.accounts"],
        AUTH_USER_MODEL="accounts.Account",
    )

    manage.play("whole_life", receiver.url(), "default")

    assert len(receiver.requests) == 2


def test_atomic_requests_and_naive_time_through_every_entrance(host, new_database, receiver):
    database = {**new_database("main"), "ATOMIC_REQUESTS": True}
    manage = host(DATABASES={"default": database}, USE_TZ=False)

    manage.play("whole_life", receiver.url(), "default")

    assert len(receiver.requests) == 2


def test_a_project_without_django_q_passes_the_checks(host, new_database):
    manage = host(INSTALLED_APPS=[app for app in settings.INSTALLED_APPS if app != "django_q"])

    assert "no issues" in manage("check")


def test_sync_mode_delivers_at_commit_without_a_cluster(
    transactional_db, host, subscribe, receiver
):
    subscribe(tenant="acme")

    host(Q_CLUSTER={**settings.Q_CLUSTER, "sync": True}).play("emit_one_and_roll_one_back")

    assert [request.json()["data"] for request in receiver.requests] == [{"committed": True}]
