"""USE_TZ = False, in the minutes when a zone changes its clocks."""

from datetime import UTC, datetime, timedelta

import pytest
import time_machine
from django.db import connection

from django_webhooks.models import Attempt, Delivery, clock
from django_webhooks.worker import deliver_due
from tests.support.receiver import Response


@pytest.fixture
def local_time(transactional_db, settings):
    connection.close()
    settings.USE_TZ, settings.TIME_ZONE = False, "America/New_York"
    yield
    connection.close()


@pytest.fixture
def travel(monkeypatch):
    """Moves the database's clock along with ours."""

    def travel(moment):
        monkeypatch.setitem(clock.EPOCH_SQL, connection.vendor, "NULL")
        monkeypatch.setattr(clock, "now_sql", lambda vendor: clock.literal(clock.now(), vendor))
        return time_machine.travel(moment.timestamp())

    return travel


@pytest.mark.parametrize(
    "change",
    [datetime(2030, 3, 10, 7, tzinfo=UTC), datetime(2030, 11, 3, 6, tzinfo=UTC)],
    ids=["forward", "back"],
)
def test_a_retry_is_neither_early_nor_late(local_time, travel, subscribe, ping, receiver, change):
    answers = iter([Response(500), Response(500)])
    receiver.respond = lambda request: next(answers, Response())
    subscribe(profile="typedit")
    start = change - timedelta(minutes=3)
    with travel(start):
        ping.emit({})

    made = []
    # The profile waits 30 s and then 5 min, which spans the change.
    for minutes in (0.5, 2, 5, 8):
        with travel(start + timedelta(minutes=minutes)):
            made.append(deliver_due())

    assert made == [1, 1, 0, 1]
    assert receiver.requests[-1].json()["delivered_at"].startswith(f"{change:%Y-%m-%dT%H}:05")
    times = [attempt.started_at for attempt in Attempt.objects.order_by("started_at")]
    assert [(time - change) // timedelta(minutes=1) for time in times] == [-3, -1, 5]
    assert Delivery.objects.get().delivered_at > change


def test_a_cluster_delivers_on_local_time(local_time, start_cluster, subscribe, ping, receiver):
    subscribe()
    start_cluster(overrides={"USE_TZ": False, "TIME_ZONE": "Asia/Tokyo"})

    ping.emit({})

    [request] = receiver.wait_for(1, timeout=30)
    assert abs(int(request.headers["webhook-timestamp"]) - request.time) < 600
