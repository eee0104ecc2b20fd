"""Many requests that end together."""

from datetime import timedelta

import pytest

from django_webhooks.models import Attempt
from django_webhooks.profiles import Standard
from django_webhooks.worker import deliver_due
from tests.support.receiver import hang

pytestmark = pytest.mark.django_db(transaction=True)


def test_a_wave_of_timeouts_is_recorded_whole(ping, subscribe, receiver, configure):
    count = 96
    configure(PROFILES={"standard": Standard(timeout=timedelta(seconds=1), retry_delays=[])})
    subscribe(max_in_flight=count)
    receiver.respond = lambda request: hang()
    ping.emit_many([{}] * count)
    assert deliver_due() == count
    assert Attempt.objects.filter(reason="timeout").count() == count
