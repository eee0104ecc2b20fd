"""When new connections open, on a clock that the test moves."""

from collections import Counter, deque
from types import SimpleNamespace

import pytest

from django_webhooks.transport import Outcome, Reason, Target
from django_webhooks.worker import ramp
from django_webhooks.worker.job import Job


class Endpoint:
    """The part of a plan that the ramp uses."""

    def __init__(self, host):
        self.target = Target(f"https://{host}.example/")
        self.waiting, self.active = deque(), 0


class Loop:
    def __init__(self):
        self.now, self.cpu = 100.0, 0.0
        self.pool = SimpleNamespace(idle={})

    def add(self, endpoints, count, answers=True):
        batches = [([Job(e, None, self.now) for _ in range(count)], answers) for e in endpoints]
        return self.turn(batches=batches)

    def end(self, jobs, reason=Reason.OK, duration=0):
        for job in jobs:
            job.outcome = Outcome(reason, 200 if reason is Reason.OK else None)
            job.duration = duration
        return self.turn(ended=jobs)

    def turn(self, ended=(), batches=()):
        return self.ramp.take(ended, batches)

    def run(self, seconds, busy=False):
        started = []
        for _ in range(round(seconds * 1000)):
            self.now, self.cpu = self.now + 0.001, self.cpu + 0.001 * busy
            started += self.turn()
        return started


@pytest.fixture
def loop(monkeypatch):
    loop = Loop()
    monkeypatch.setattr(ramp, "monotonic", lambda: loop.now)
    monkeypatch.setattr(ramp, "thread_time", lambda: loop.cpu)
    loop.ramp = ramp.Ramp(loop.pool)
    return loop


def test_subscriptions_share_the_idle_connections_of_their_host(loop):
    endpoints = [Endpoint("shared") for _ in range(20)]
    loop.run(0.3, busy=True)
    loop.pool.idle[endpoints[0].target.origin] = [None] * 40
    started = loop.add(endpoints, 16)
    assert Counter(job.plan for job in started) == dict.fromkeys(endpoints, 2)


def test_a_busy_loop_opens_more_connections_only_for_jobs_that_have_waited(loop):
    endpoints = [Endpoint(f"host{number}") for number in range(40)]
    loop.run(0.3, busy=True)
    started = loop.add(endpoints, 16) + loop.run(ramp.PATIENCE * 0.9, busy=True)
    assert Counter(job.plan for job in started) == dict.fromkeys(endpoints, 1)
    assert loop.run(ramp.PATIENCE * 0.2, busy=True)


def test_requests_that_hang_do_not_make_the_loop_busy(loop):
    loop.add([Endpoint(f"host{number}") for number in range(100)], 1, answers=False)
    loop.run(ramp.MEMORY + 1)
    assert len(loop.add([Endpoint("healthy")], 16) + loop.run(0.01)) == 16


@pytest.mark.parametrize("used_to_answer", [False, True])
@pytest.mark.parametrize("duration", [0.01, 0.5])
def test_an_endpoint_that_answers_passes_a_flood_of_others(loop, used_to_answer, duration):
    flood = [Endpoint(f"host{number}") for number in range(1000)]
    loop.add(flood, 1, answers=used_to_answer)
    loop.run(1.5)
    assert 90 <= len(loop.run(1)) <= 110
    healthy = Endpoint("healthy")
    started = loop.add([healthy], 16)
    for expected in (1, 2, 3):
        own = [job for job in started if job.plan is healthy]
        assert len(own) == expected
        started = loop.end(own, duration=duration)


def test_an_endpoint_is_not_held_up_by_a_thousand_that_have_just_begun_to_hang(loop):
    flood = [Endpoint(f"host{number}") for number in range(1000)]
    loop.add(flood, 1)
    started = loop.add([healthy := Endpoint("healthy")], 1) + loop.run(ramp.LONGEST_GAP)
    assert healthy in [job.plan for job in started]
    assert len(started) < 50


def test_a_timeout_is_not_followed_at_once_as_an_answer_is(loop):
    loop.run(0.3, busy=True)
    endpoints = [Endpoint(f"host{number}") for number in range(40)]
    first, second, *_ = loop.add(endpoints, 2) + loop.run(0.05, busy=True)
    assert loop.end([first], Reason.TIMEOUT) == []
    assert [job.plan for job in loop.end([second])] == [second.plan]


def test_every_job_starts_once_and_nothing_is_kept(loop):
    endpoints = [Endpoint(f"host{number % 3}") for number in range(9)]
    flying = loop.add(endpoints, 5) + loop.add(endpoints[::2], 3, answers=False)
    started = list(flying)
    while flying:
        flying = loop.end(flying, Reason.TIMEOUT if len(started) % 2 else Reason.OK) + loop.run(0.1)
        started += flying
    assert len(started) == len(set(started)) == 9 * 5 + 5 * 3
    assert loop.ramp.exempt == loop.ramp.unserved == loop.ramp.everyone == {}
    assert {endpoint.active for endpoint in endpoints} == {0}


def test_first_calls_to_one_host_wait_a_moment_for_each_others_connections(loop):
    crowd = [Endpoint("shared") for _ in range(1000)]
    started = loop.add(crowd, 1, answers=False) + loop.run(ramp.PATIENCE * 0.9)
    assert len(started) == ramp.ENOUGH_REQUESTS
    assert len(loop.end(started)) == len(started)
