"""The run's tenants and subscriptions, in groups by the faults that they meet."""

from collections import defaultdict
from dataclasses import dataclass
from itertools import cycle
from typing import Any

from django_webhooks import subscribe
from faults.checker.records import Address, Subscriber
from faults.environment import environment
from faults.host.profiles import PROFILES
from faults.servers.poller import Poller

STORES = [f"store-{number}" for number in range(30)]


@dataclass
class Customer:
    name: str
    pace: str
    subscriber: Subscriber

    @property
    def id(self) -> int:
        return self.subscriber.id


class Customers:
    """No fault aims at a `bystander`, and no two tracks aim at the same group."""

    def __init__(self, deletions: int) -> None:
        self.groups: dict[str, list[Customer]] = defaultdict(list)
        self.pollers: list[Poller] = []
        # The names repeat, so some tenants have several subscriptions.
        self._stores = cycle(STORES)
        for profile in PROFILES:
            for group in "bystander", "failing", "changed":
                self._add(group, profile, polls=group != "bystander" and profile == "meupedido")
                self._add(group, profile)
            # Enough of them that every delivery process has requests in flight at any moment.
            for _ in range(3):
                self._add("bystander", profile, pace="slow", max_in_flight=50)
            self._add("bystander", profile, ordered=True)
        for mode in "POLLING", "POLLING", "BOTH", "BOTH":
            self._add("bystander", "meupedido", mode=mode, polls=True)
        for profile in "standard", "meupedido":
            self._add("retrying", profile)
        self._add("resolved", "typedit")
        for _ in range(deletions):
            self._add("deleted", "standard")

    @property
    def subscribers(self) -> dict[int, Subscriber]:
        return {customer.id: customer.subscriber for customer in self.all}

    @property
    def all(self) -> list[Customer]:
        return [customer for group in self.groups.values() for customer in group]

    def _add(
        self, group: str, profile: str, *, pace: str = "quick", polls: bool = False, **options: Any
    ) -> None:
        name, store = f"{group}-{len(self.groups[group])}", next(self._stores)
        path = f"/{name}/{pace}/0"
        made = subscribe(tenant=store, url=url_of(path), profile=profile, **options)
        assert made.secret
        id_, mode = made.subscription.pk, options.get("mode", "WEBHOOK")
        subscriber = Subscriber(id_, store, profile, mode, [Address(path, made.secret)])
        self.groups[group].append(Customer(name, pace, subscriber))
        if polls:
            assert made.client_id
            assert made.client_secret
            self.pollers.append(Poller(id_, made.client_id, made.client_secret))


def url_of(path: str, host: str = "127.0.0.1") -> str:
    return f"https://{host}:{environment().receiver_port}{path}"
