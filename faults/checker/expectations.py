"""What each subscriber should get, with the copies that it got."""

from collections import defaultdict
from dataclasses import dataclass, field

from faults.checker.records import Arrival, Channel, Order, Pair, Records, Subscriber


@dataclass
class Expectation:
    """One event that is owed to one subscriber by one channel."""

    subscriber: Subscriber
    order: Order
    channel: Channel
    copies: list[Arrival] = field(default_factory=list)
    # Polling also offers what is not going to be pushed.
    polled_instead: list[Arrival] = field(default_factory=list)

    def __str__(self) -> str:
        return f"order {self.order.id} to subscription {self.subscriber.id} by {self.channel}"

    @property
    def pair(self) -> Pair:
        return self.subscriber.id, self.order.id

    @property
    def confirmed(self) -> list[Arrival]:
        return [copy for copy in self.copies if copy.confirmed]


def list_expectations(records: Records) -> list[Expectation]:
    by_tenant = defaultdict(list)
    for subscriber in records.subscribers.values():
        by_tenant[subscriber.tenant].append(subscriber)
    expectations = {
        (subscriber.id, order.id, channel): Expectation(subscriber, order, channel)
        for order in records.orders.values()
        for subscriber in by_tenant[order.tenant]
        if order.created_at < subscriber.deleted_at
        for channel in subscriber.channels
    }
    for arrival in sorted(records.arrivals, key=lambda arrival: arrival.at):
        if expected := expectations.get((arrival.subscription, arrival.order, arrival.channel)):
            expected.copies.append(arrival)
        elif expected := expectations.get((arrival.subscription, arrival.order, "push")):
            expected.polled_instead.append(arrival)
    return list(expectations.values())
