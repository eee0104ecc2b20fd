"""Raw SQL and other processes write this app's tables, so no cache may serve them."""

import pytest
from django.apps import apps
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_webhooks import subscribe
from tests.support.waiting import eventually

READS = {
    "list": list,
    "count": lambda rows: rows.count(),
    "count of a slice": lambda rows: rows[:5].count(),
    "exists": lambda rows: rows.exists(),
    "first": lambda rows: rows.first(),
    "values": lambda rows: list(rows.values_list("pk")),
}


@pytest.mark.parametrize("read", READS.values(), ids=READS)
def test_every_read_reaches_the_database(transactional_db, read):
    for model in apps.get_app_config("django_webhooks").get_models():
        for manager in (model._default_manager, model._base_manager):
            read(manager.all())
            with CaptureQueriesContext(connection) as queries:
                read(manager.all())
            assert len(queries) == 1, model


def test_the_api_shows_what_a_worker_has_delivered(
    transactional_db, receiver, ping, start_cluster, client, django_user_model
):
    def statuses():
        return [each["status"] for each in client.get("/webhooks/deliveries/").json()["results"]]

    client.force_login(django_user_model.objects.create_superuser("operator"))
    subscribe(url=receiver.url("/"))
    ping.emit({})
    assert statuses() == ["pending"]
    start_cluster(command=("webhooks", "worker"))
    eventually(lambda: statuses() == ["delivered"], timeout=10)
