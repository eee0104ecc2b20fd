import json
from datetime import timedelta
from itertools import product

from django_webhooks.models import Endpoint, Mode, State, clock
from django_webhooks.queue import finding
from django_webhooks.worker import deliver_due


def test_python_the_orm_and_raw_sql_agree_on_who_may_be_sent_to(subscribe, ping):
    moments = [None, clock.now()]
    for mode, paused_at, disabled_at, (failure_count, confirmed) in product(
        Mode, moments, moments, [(0, True), (0, False), (3, True)]
    ):
        Endpoint.objects.filter(pk=subscribe(mode=mode).subscription.pk).update(
            paused_at=paused_at,
            disabled_at=disabled_at,
            failure_count=failure_count,
            confirmed=confirmed,
        )
    ping.emit({})
    pushing = [endpoint for endpoint in Endpoint.objects.all() if endpoint.subscription.pushes]
    sendable = {endpoint for endpoint in pushing if not endpoint.is_stopped}

    assert len(sendable) == 6
    assert set(Endpoint.objects.sendable()) == sendable
    assert {state.id for state in finding.everywhere()} == {each.pk for each in sendable}
    for state in State:
        assert set(Endpoint.objects.in_state(state)) == {e for e in pushing if e.state == state}


def test_activity_counts_each_hour_by_itself_and_forgets_old_ones(subscribe, ping, monkeypatch):
    subscribe()
    start = clock.now().replace(minute=0, second=0) + timedelta(hours=1) - clock.now()

    def deliver_in(hour, count):
        monkeypatch.setattr(clock, "ahead", start + timedelta(hours=hour, minutes=1))
        ping.emit_many([{}] * count)
        assert deliver_due() == count
        return [each.successes for each in Endpoint.objects.get().activity]

    assert deliver_in(0, 1)[-2:] == [0, 1]
    assert deliver_in(0, 2)[-2:] == [0, 3]
    assert deliver_in(2, 4)[-3:] == [3, 0, 4]
    assert sum(deliver_in(49, 1)) == 5
    assert sum(deliver_in(50, 1)) == 2
    assert len(json.loads(Endpoint.objects.get().tally)) == 2
