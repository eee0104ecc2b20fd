import json
from itertools import product

import pytest

from django_webhooks.models import Endpoint, Mode, State, clock
from django_webhooks.models.endpoint import add_to_tally
from django_webhooks.queue import queue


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
    assert {state.id for state in queue.due_subscriptions()} == {each.pk for each in sendable}
    for state in State:
        assert set(Endpoint.objects.in_state(state)) == {e for e in pushing if e.state == state}


@pytest.mark.parametrize("order", [(-1, 0), (0, -1), (0,), (-1,), (-48, -1), ()])
def test_the_tally_adds_to_the_current_hour_and_forgets_old_ones(order):
    now = clock.now()
    hour = int(now.timestamp() // 3600)
    before = {str(hour + offset): [5, 7] for offset in order}
    kept = {key: sums for key, sums in before.items() if key != str(hour - 48)}
    expected = kept | {str(hour): [105, 8] if 0 in order else [100, 1]}
    assert json.loads(add_to_tally(json.dumps(before), now, 100, 1)) == expected
