"""What a run leaves for the checker. Times are Unix times, all by one machine's clock."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from math import inf
from typing import Any, Literal, NamedTuple

Channel = Literal["push", "poll"]
# A subscription's id and an order's id.
Pair = tuple[int, str]


class Order(NamedTuple):
    """A row of the host's own table. Each one that is there was committed, and is one event."""

    id: str
    tenant: str
    created_at: float


@dataclass
class Address:
    """A URL's path and the secret that went with it, until either was replaced."""

    path: str
    secret: str
    retired_at: float = inf


@dataclass
class Subscriber:
    id: int
    tenant: str
    profile: str
    mode: str = "WEBHOOK"
    addresses: list[Address] = field(default_factory=list)
    # Just before the deletion began, and just after it had committed.
    deleting_at: float = inf
    deleted_at: float = inf

    @property
    def channels(self) -> list[Channel]:
        """The channels by which it must get every event."""
        if self.mode == "BOTH":
            return ["push", "poll"]
        return ["poll" if self.mode == "POLLING" else "push"]


@dataclass(frozen=True)
class Arrival:
    """One copy of an event, as the receiver or the poller saw it."""

    subscription: int
    channel: Channel
    body: str
    at: float
    ended_at: float
    # Answered with a 2xx, or acknowledged. Any other copy must come again.
    confirmed: bool
    path: str = ""
    headers: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def order(self) -> str:
        envelope: dict[str, Any] = json.loads(self.body)
        return str(envelope.get("data", envelope).get("orderId"))

    @property
    def sender(self) -> int:
        return int(self.headers.get("x-sender", 0))


class Fault(NamedTuple):
    kind: str
    start: float
    end: float
    # The processes whose requests in flight it may have cut off.
    interrupted: frozenset[int] = frozenset()
    # The subscriptions to which nothing could be delivered while it lasted.
    blocked: frozenset[int] = frozenset()


class Span(NamedTuple):
    start: float
    end: float


class Breach(NamedTuple):
    rule: str
    detail: str


@dataclass
class Records:
    orders: dict[str, Order]
    subscribers: dict[int, Subscriber]
    arrivals: list[Arrival]
    faults: list[Fault] = field(default_factory=list)
    # When the operator did these.
    resends: dict[Pair, list[float]] = field(default_factory=dict)
    clearings: dict[int, list[float]] = field(default_factory=dict)
    # What the product wrote down, as the database saw it. None of it counts as an arrival.
    successes: dict[Pair, list[float]] = field(default_factory=dict)
    failures: dict[Pair, list[str]] = field(default_factory=dict)
    disablings: dict[int, list[Span]] = field(default_factory=dict)
    # Shown as failed or cleared when the faults were over, and then resent.
    given_up: set[Pair] = field(default_factory=set)
    # Still on the queue when the time to drain it was up.
    undrained: int = 0
    # What the injectors found wrong while they ran.
    breaches: list[Breach] = field(default_factory=list)
