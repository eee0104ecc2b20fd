"""Sets what each subscriber is owed beside the copies that it got."""

from collections import defaultdict
from dataclasses import dataclass, field

from faults.ledger.records import Arrival, Books, Channel, Order, Pair, Subscriber


@dataclass
class Account:
    """One event that is owed to one subscriber by one channel."""

    subscriber: Subscriber
    order: Order
    channel: Channel
    copies: list[Arrival] = field(default_factory=list)
    # Polling stands in for a push that is not going to happen.
    polled_instead: list[Arrival] = field(default_factory=list)

    def __str__(self) -> str:
        return f"order {self.order.id} to subscription {self.subscriber.id} by {self.channel}"

    @property
    def pair(self) -> Pair:
        return self.subscriber.id, self.order.id

    @property
    def confirmed(self) -> list[Arrival]:
        return [copy for copy in self.copies if copy.confirmed]


def open_accounts(books: Books) -> list[Account]:
    by_tenant = defaultdict(list)
    for subscriber in books.subscribers.values():
        by_tenant[subscriber.tenant].append(subscriber)
    accounts = {
        (subscriber.id, order.id, channel): Account(subscriber, order, channel)
        for order in books.orders.values()
        for subscriber in by_tenant[order.tenant]
        if order.created_at < subscriber.deleted_at
        for channel in subscriber.channels
    }
    for arrival in sorted(books.arrivals, key=lambda arrival: arrival.at):
        if account := accounts.get((arrival.subscription, arrival.order, arrival.channel)):
            account.copies.append(arrival)
        elif account := accounts.get((arrival.subscription, arrival.order, "push")):
            account.polled_instead.append(arrival)
    return list(accounts.values())
