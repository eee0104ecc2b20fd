"""The run's tenants and subscriptions, and the part that each plays."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from django_webhooks import subscribe
from faults.host.profiles import PROFILES
from faults.ledger.records import Address, Subscriber
from faults.rig.poller import Poller
from faults.site import current_site

STORES = [f"store-{number}" for number in range(30)]


@dataclass
class Member:
    name: str
    pace: str
    subscriber: Subscriber

    @property
    def id(self) -> int:
        return self.subscriber.id


class Cast:
    """No fault aims at a `bystander`, and no two kinds of fault aim at the same part."""

    def __init__(self, deletions: int) -> None:
        self.parts: dict[str, list[Member]] = defaultdict(list)
        self.pollers: list[Poller] = []
        # They come round again, so some tenants have several subscriptions.
        self._stores = cycle(STORES)
        for profile in PROFILES:
            for part in "bystander", "troubled", "changed":
                self._add(part, profile, polls=part != "bystander" and profile == "meupedido")
                self._add(part, profile)
            # Enough of them that every worker has requests in flight at any moment.
            for _ in range(3):
                self._add("bystander", profile, pace="slow", max_in_flight=50)
            self._add("bystander", profile, ordered=True)
        for mode in "POLLING", "POLLING", "BOTH", "BOTH":
            self._add("bystander", "meupedido", mode=mode, polls=True)
        for profile in "standard", "meupedido":
            self._add("retrying", profile)
        for _ in range(deletions):
            self._add("doomed", "standard")

    @property
    def subscribers(self) -> dict[int, Subscriber]:
        return {member.id: member.subscriber for member in self.members}

    @property
    def members(self) -> list[Member]:
        return [member for members in self.parts.values() for member in members]

    def _add(
        self, part: str, profile: str, *, pace: str = "quick", polls: bool = False, **options: Any
    ) -> None:
        name, store = f"{part}-{len(self.parts[part])}", next(self._stores)
        path = f"/{name}/{pace}/0"
        made = subscribe(tenant=store, url=url_of(path), profile=profile, **options)
        assert made.secret
        id_, mode = made.subscription.pk, options.get("mode", "WEBHOOK")
        subscriber = Subscriber(id_, store, profile, mode, [Address(path, made.secret)])
        self.parts[part].append(Member(name, pace, subscriber))
        if polls:
            assert made.client_id
            assert made.client_secret
            self.pollers.append(Poller(id_, made.client_id, made.client_secret))


def url_of(path: str) -> str:
    return f"https://127.0.0.1:{current_site().receiver_port}{path}"
