import pytest
from django.db import connection, connections
from django.db.models.signals import post_save

from django_webhooks.checks import database
from django_webhooks.profiles import MeuPedido
from tests.shop.models import Product


class Elsewhere:
    def __init__(self, label):
        self.label = label

    def db_for_write(self, model, **hints):
        return "other" if model._meta.label == self.label else None


def test_the_cluster_must_exist(found, configure, settings):
    configure(CLUSTER="webhooks")
    assert found() == ["E021"]

    for named in ({"ALT_CLUSTERS": {"webhooks": {}}}, {"name": "webhooks"}):
        settings.Q_CLUSTER = named
        assert found() == []


def test_the_cluster_that_delivers_needs_its_scheduler(found, configure, settings):
    settings.Q_CLUSTER = {"scheduler": False, "ALT_CLUSTERS": {"webhooks": {"scheduler": True}}}
    assert found() == ["W022"]

    configure(CLUSTER="webhooks")
    assert found() == []


def test_sync_mode_is_a_problem_only_in_production(found, settings):
    settings.Q_CLUSTER = {"sync": True}
    assert (found(), found(include_deployment_checks=True)) == ([], ["W023"])


def test_an_event_type_must_name_known_profiles(found, declare):
    declare("test.typo", profiles=["standard", "standrad"])
    assert found() == ["W030"]


def test_an_event_type_that_no_profile_carries_is_pointed_out(found, ping, configure):
    configure(PROFILES={"meupedido": MeuPedido()})
    assert "W031" in found()


def test_the_emails_need_a_template_engine(found, settings):
    settings.TEMPLATES = []
    assert found() == ["W032"]


def test_our_tables_must_stay_together(found, settings):
    settings.DATABASE_ROUTERS = [Elsewhere("django_webhooks.Event")]
    assert found() == ["E040"]


def test_a_bound_model_in_another_database_loses_atomicity(found, settings, ping):
    settings.DATABASE_ROUTERS = [Elsewhere("shop.Product")]
    assert found() == []

    ping.emit_on(post_save, sender=Product)
    assert found() == ["W041"]


@pytest.mark.parametrize(
    ("vendor", "options", "ids"),
    [
        ("sqlite", {}, ["W042"]),
        ("sqlite", {"transaction_mode": "immediate"}, []),
        ("oracle", {}, ["E043"]),
        ("mysql", {}, []),
        ("mysql", {"isolation_level": "READ COMMITTED"}, []),
        ("mysql", {"isolation_level": None}, ["W044"]),
        ("mysql", {"isolation_level": "repeatable read", "charset": "utf8"}, ["W044", "W045"]),
        ("postgresql", {"isolation_level": 2}, []),
        ("postgresql", {"isolation_level": 4}, ["W044"]),
    ],
)
def test_connection_options(found, monkeypatch, vendor, options, ids):
    db = connections["default"].copy()
    db.vendor, db.settings_dict["OPTIONS"] = vendor, options
    db.is_in_memory_db = lambda: False
    monkeypatch.setattr(database.database, "connection", lambda: db)

    assert found() == ids


def test_stored_rows_need_their_key_and_profile(found, subscribe, settings, configure):
    subscribe()
    assert found(databases=["default"]) == []

    settings.SECRET_KEY = "another"
    configure(PROFILES={"meupedido": MeuPedido()})

    assert {"W047", "W048"} <= set(found(databases=["default"]))
    assert not {"W047", "W048"} & set(found())


@pytest.mark.skipif(connection.vendor != "mysql", reason="Only MySQL has a character set per table")
def test_tables_that_cannot_hold_an_emoji_are_pointed_out(transactional_db, found):
    alter = "ALTER TABLE django_webhooks_event MODIFY payload LONGTEXT CHARACTER SET {} NOT NULL"
    with connection.cursor() as cursor:
        cursor.execute(alter.format("latin1"))
        try:
            assert found(databases=["default"]) == ["W046"]
        finally:
            cursor.execute(alter.format("utf8mb4"))
