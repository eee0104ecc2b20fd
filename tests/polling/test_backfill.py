import pytest

from django_webhooks import deliveries
from django_webhooks.queue import offers
from tests.polling.calls import POLLING


@pytest.fixture
def tablet(subscribe, ping):
    """It only polls, and was made after 250 events."""
    subscribe(filter={"n": -1})
    ping.emit_many([{"n": n} for n in range(250)])
    return subscribe(mode="POLLING")


def test_past_events_fill_each_page_and_a_live_one_waits_one_page_at_most(tablet, ping, log_in):
    consumer = log_in(tablet)
    job = deliveries.backfill(tablet.subscription)
    ping.emit({"n": 1000})
    assert job.progress().waiting == 250

    numbers = []
    while (response := consumer.get(POLLING)).status_code == 200:
        numbers += [event["data"]["n"] for event in response.json()]
        offers.acknowledge(tablet.subscription, [event["id"] for event in response.json()])

    assert numbers == [*range(100), 1000, *range(100, 250)]
    job.refresh_from_db()
    assert (job.progress().arrived, job.progress().done) == (250, True)
