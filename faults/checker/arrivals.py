"""Nothing arrives that should not have."""

from collections.abc import Iterator

from faults.checker.records import Arrival, Breach, Order, Records, Subscriber
from faults.checker.signatures import is_signed, signed_at

# Seconds. Longer than any freeze, and far less than the error of a skewed clock.
TIMESTAMP_TOLERANCE = 60


def check_arrivals(records: Records) -> Iterator[Breach]:
    for arrival in records.arrivals:
        subscriber, order = (
            records.subscribers[arrival.subscription],
            records.orders.get(arrival.order),
        )
        if rule := _broken_rule(arrival, subscriber, order):
            yield Breach(
                rule, f"order {arrival.order} to subscription {subscriber.id} at {arrival.at:.2f}"
            )


def _broken_rule(arrival: Arrival, subscriber: Subscriber, order: Order | None) -> str | None:
    if order is None:
        return "rolled-back event left"
    if order.tenant != subscriber.tenant:
        return "wrong tenant"
    if order.created_at >= subscriber.deleted_at:
        return "sent after deletion"
    if arrival.channel == "poll":
        return None
    if subscriber.mode == "POLLING":
        return "pushed to a subscription that only polls"
    if abs(arrival.at - signed_at(arrival)) > TIMESTAMP_TOLERANCE:
        return "wrong timestamp"
    # A request on its way may outlive its URL or secret. A newer event may use neither.
    oldest = max(order.created_at, arrival.at - TIMESTAMP_TOLERANCE)
    in_force = [address for address in subscriber.addresses if address.retired_at > oldest]
    secrets = [address.secret for address in in_force if address.path == arrival.path]
    if not secrets:
        return "wrong URL"
    if not any(is_signed(arrival, subscriber.profile, secret) for secret in secrets):
        return "wrong signature"
    return None
