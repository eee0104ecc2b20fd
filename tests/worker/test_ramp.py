"""When new connections open, on a clock that the test moves."""

from collections import Counter
from types import SimpleNamespace

import pytest

from django_webhooks.transport import Target
from django_webhooks.worker import ramp
from django_webhooks.worker.slots import Pace, SlotPool


class Endpoint:
    """The part of a recipient that the ramp uses."""

    def __init__(self, host):
        self.target = Target(f"https://{host}.example/")


class Loop:
    def __init__(self):
        self.now = 100.0
        self.idle = {}
        self.ramp = ramp.Ramp()

    def add(self, endpoints, count, pace=Pace.QUICK):
        pool = SlotPool(pace, 1)
        for each in endpoints:
            jobs = [
                SimpleNamespace(recipient=each, pool=pool, read_at=self.now, succeeded=False)
                for _ in range(count)
            ]
            self.ramp.add(jobs)

    def run(self, seconds=0):
        started = self.ramp.take(self.idle, self.now)
        for _ in range(round(seconds * 1000)):
            self.now += 0.001
            started += self.ramp.take(self.idle, self.now)
        return started


@pytest.fixture
def loop():
    return Loop()


def flood(count=1000):
    return [Endpoint(f"host{number}") for number in range(count)]


def test_subscriptions_take_turns_at_the_idle_connections_of_their_host(loop):
    endpoints = [Endpoint("shared") for _ in range(20)]
    loop.idle[endpoints[0].target.origin] = [None] * 40
    loop.add(endpoints, 16)
    assert Counter(job.recipient for job in loop.run()) == dict.fromkeys(endpoints, 2)


def test_a_subscription_that_is_alone_gets_one_more_connection_in_each_tick(loop):
    loop.add([Endpoint("slow")], 16)
    assert len(loop.run()) == 1
    assert len(loop.run(ramp.TICK * 6.9)) == 6


def test_among_others_it_gives_its_open_connection_time_to_answer(loop):
    others = flood(100)
    loop.add(others, 1)
    loop.run(1)
    loop.add([Endpoint("slow")], 2)
    assert len(loop.run(ramp.WAIT * len(others) * 0.9)) == 1
    assert len(loop.run(ramp.WAIT * len(others) * 0.2)) == 1


def test_receivers_that_close_every_connection_keep_none_from_a_slow_one(loop):
    slow = Endpoint("slow")
    loop.add(flood(40), 1000)
    loop.add([slow], 16)
    started = []
    for _ in range(150):
        jobs = loop.run(ramp.TICK)
        started += jobs
        loop.ramp.remove(job for job in jobs if job.recipient is not slow)
    assert sum(job.recipient is slow for job in started) == 16


def test_a_flood_of_silent_endpoints_keeps_no_connection_from_one_that_answers(loop):
    loop.add(flood(), 1, Pace.HANGING)
    loop.add([slow := Endpoint("slow")], 16)
    assert sum(job.recipient is slow for job in loop.run(ramp.TICK * 17)) == 16


def test_a_new_endpoint_waits_behind_the_silent_ones_only_until_its_first_success(loop):
    loop.add([new := Endpoint("new")], 16, Pace.UNTRIED)
    [first] = loop.run()
    loop.add(flood(), 1, Pace.HANGING)
    first.succeeded = True
    loop.ramp.remove([first])
    assert sum(job.recipient is new for job in loop.run(ramp.TICK * 17)) == 15
    assert loop.ramp.silent_waiting > 0


def test_a_receiver_that_answers_at_once_needs_one_connection(loop):
    quick = Endpoint("quick")
    loop.add([quick], 16)
    started = loop.run()
    loop.idle[quick.target.origin] = [None]
    for _ in range(15):
        loop.ramp.remove(started)
        started = loop.run()
        assert len(started) == 1


@pytest.mark.parametrize(
    ("pace", "most"),
    [
        (Pace.QUICK, ramp.ANSWERING.first),
        (Pace.HANGING, ramp.SILENT.first),
    ],
)
def test_only_so_many_open_in_each_tick(loop, pace, most):
    loop.add(flood(), 1, pace)
    assert len(loop.run(ramp.TICK * 0.8)) == most
    assert len(loop.run(ramp.TICK * 0.6)) == most


def test_a_first_connection_goes_before_the_further_ones_of_endpoints_that_began_to_hang(loop):
    loop.add(flood(160), 16)
    loop.run(0.5)
    healthy = Endpoint("healthy")
    loop.add([healthy], 1)
    assert healthy in [job.recipient for job in loop.run(ramp.TICK * 1.4)]


def test_every_job_starts_once_and_nothing_is_kept(loop):
    endpoints = [Endpoint(f"host{number % 3}") for number in range(9)]
    loop.add(endpoints, 5)
    loop.add(endpoints[::2], 3, Pace.HANGING)
    started = []
    while flying := loop.run(0.02):
        loop.ramp.remove(flying)
        started += flying
    assert len(started) == len(set(map(id, started))) == 9 * 5 + 5 * 3
    assert not loop.ramp.has_waiting
    assert not loop.ramp._lines
