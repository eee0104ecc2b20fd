import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from django_webhooks.models import clock
from django_webhooks.queue import finding, reading, rows

pytestmark = [
    pytest.mark.django_db,
    pytest.mark.skipif(connection.vendor != "postgresql", reason="Elsewhere the index is forced"),
]


def plan_without(index, read):
    """The plan of the read's statement, when it has only the other indexes to choose from."""
    with CaptureQueriesContext(connection) as queries:
        read()
    rows.execute(connection, f"DROP INDEX {index}; SET LOCAL enable_seqscan = off")
    return str(rows.select(connection, f"EXPLAIN {queries[-1]['sql']}"))


def test_one_queue_can_never_be_read_through_the_index_of_all_queues():
    def read():
        reading.read_fronts([reading.Wanted(1, reading.START, 16, [])], "worker")

    assert "webhooks_delivery_due" not in plan_without("webhooks_delivery_queue", read)


def test_the_poll_can_use_that_index():
    plan = plan_without("webhooks_delivery_queue", lambda: finding.came_due(clock.now(), []))
    assert "webhooks_delivery_due" in plan
