"""Faults of the subscribers' servers."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random
from time import time

from django.db import transaction

from faults.cast import Member
from faults.host.models import Order
from faults.ledger.records import Fault
from faults.rig.waiting import sleep, until
from faults.site import current_site
from faults.stage import Stage

KINDS = {
    "hang": "receiver hangs",
    "drip": "receiver drips",
    "reset": "receiver resets",
    "garbage": "receiver sends garbage",
    "interim": "receiver sends 1xx",
    "endless": "receiver sends an endless body",
}


def misbehave(stage: Stage, random: Random, mood: str) -> Fault:
    members, start = random.sample(stage.cast.parts["troubled"], 4), time()
    with in_mood(stage, members, mood, burst=10):
        sleep(2.5)
    return Fault(KINDS[mood], start, time())


@contextmanager
def in_mood(stage: Stage, members: Sequence[Member], mood: str, burst: int) -> Iterator[Member]:
    """Gives each of them `burst` events, and yields the first that a request finds in the mood."""
    site = current_site()
    with stage.holding_services(), transaction.atomic():
        for member in members:
            site.path(f"met.{member.name}").unlink(missing_ok=True)
            draft = site.path(f"draft.{member.name}")
            draft.write_text(mood)
            draft.rename(site.path(f"mood.{member.name}"))
            for _ in range(burst):
                Order.objects.create(store=member.subscriber.tenant)
    met = (site.path(f"met.{member.name}") for member in members)
    marks = dict(zip(met, members, strict=True))
    yield until(
        lambda: next((member for mark, member in marks.items() if mark.exists()), None),
        f"a request to meet the mood {mood}",
    )
    for member in members:
        site.path(f"mood.{member.name}").unlink()
