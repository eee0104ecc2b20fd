"""Faults of the subscribers' servers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random
from time import time

from django.db import transaction

from faults.checker.records import Fault
from faults.checker.verdict import RESUME_WITHIN
from faults.customers import Customer
from faults.environment import environment
from faults.host.models import Order
from faults.host.profiles import BrokenProfile
from faults.servers.waiting import sleep, until
from faults.system import System

KINDS = {
    "hang": "receiver hangs",
    "drip": "receiver drips",
    "reset": "receiver resets",
    "garbage": "receiver sends garbage",
    "interim": "receiver sends 1xx",
    "endless": "receiver sends an endless body",
}


def misbehave(system: System, random: Random, behaviour: str) -> Fault:
    chosen, start = random.sample(system.customers.groups["failing"], 4), time()
    with behaving(system, chosen, behaviour, burst=10):
        sleep(2.5)
    return Fault(KINDS[behaviour], start, time())


def break_profile(system: System, random: Random) -> Fault:
    """The profiles' `judge` raises on this answer. It excuses nothing for other subscriptions."""
    log, start = environment().path("django.log"), time()
    with behaving(system, random.sample(system.customers.groups["failing"], 2), "teapot", burst=3):
        sleep(2.5)
        # Another fault may have hit the process that got the first answers.
        deadline = time() + RESUME_WITHIN
        while BrokenProfile.__name__ not in log.read_text() and time() < deadline:
            sleep(0.5)
    if BrokenProfile.__name__ not in log.read_text():
        system.breach("profile's error not logged", f"at {start:.2f}")
    return Fault("profile's judge raises", start, time())


@contextmanager
def behaving(
    system: System, chosen: Sequence[Customer], behaviour: str, burst: int
) -> Iterator[Customer]:
    """Gives each of them `burst` events, and yields the first that answers in this way."""
    env = environment()
    with system.services_locked(), transaction.atomic():
        for customer in chosen:
            env.path(f"met.{customer.name}").unlink(missing_ok=True)
            draft = env.path(f"draft.{customer.name}")
            draft.write_text(behaviour)
            draft.rename(env.path(f"behaviour.{customer.name}"))
            for _ in range(burst):
                Order.objects.create(store=customer.subscriber.tenant)
    met = (env.path(f"met.{customer.name}") for customer in chosen)
    marks = dict(zip(met, chosen, strict=True))
    yield until(
        lambda: next((customer for mark, customer in marks.items() if mark.exists()), None),
        f"a request to get the answer {behaviour!r}",
    )
    for customer in chosen:
        env.path(f"behaviour.{customer.name}").unlink()
