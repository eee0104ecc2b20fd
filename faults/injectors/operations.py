"""What people do to subscriptions, done while requests are in flight."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random
from time import time

from django_webhooks import deliveries, retention, subscriptions
from django_webhooks.models import Delivery, Status, Subscription
from faults.checker.records import Address, Fault
from faults.customers import Customer, url_of
from faults.host.models import Order
from faults.injectors.receivers import behaving
from faults.servers.waiting import SetupError, until
from faults.system import System

# More than a subscription may have in flight, so that some are still queued.
BACKLOG = 24


def rotate_secret(system: System, random: Random) -> Fault:
    start, revoke = time(), random.random() < 0.5
    with _in_flight(system, _some_to_change(system, random)) as (customer, subscription):
        secret = subscriptions.rotate_secret(subscription, revoke=revoke)
        _move(customer, Address(customer.subscriber.addresses[-1].path, secret))
    return Fault("secret rotated", start, time())


def change_url(system: System, random: Random) -> Fault:
    start = time()
    with _in_flight(system, _some_to_change(system, random)) as (customer, subscription):
        addresses = customer.subscriber.addresses
        path = f"/{customer.name}/{customer.pace}/{len(addresses)}"
        changed = subscriptions.update(subscription, url=url_of(path))
        _move(customer, Address(path, changed.secret or addresses[-1].secret))
    return Fault("URL changed", start, time())


def clear_queue(system: System, random: Random) -> Fault:
    start = time()
    with _in_flight(system, _some_to_change(system, random)) as (customer, subscription):
        subscriptions.clear_queue(subscription)
        system.records.clearings.setdefault(customer.id, []).append(time())
    return Fault("queue cleared", start, time())


def delete(system: System, random: Random) -> Fault:
    start = time()
    deleted = next(m for m in system.customers.groups["deleted"] if m.subscriber.deleted_at > start)
    with _in_flight(system, [deleted]) as (customer, subscription):
        customer.subscriber.deleting_at = time()
        subscriptions.delete(subscription)
        customer.subscriber.deleted_at = time()
    return Fault("subscription deleted", start, time())


def purge(system: System, random: Random) -> Fault:
    start = time()

    def purge_a_while() -> int:
        with _in_flight(system, _some_to_change(system, random)):
            return retention.purge(seconds=3).deliveries

    until(purge_a_while, "a delivery to be purged", every=1)
    return Fault("purge", start, time())


def resend(system: System, random: Random) -> Fault:
    start = time()
    ids = [m.id for m in system.customers.groups["bystander"] if m.subscriber.mode == "WEBHOOK"]

    def resend_latest() -> int:
        resent = 0
        with system.services_locked():
            delivered = Delivery.objects.filter(subscription__in=ids, status=Status.DELIVERED)
            for delivery in delivered.select_related("event").order_by("-pk")[:10]:
                pair, at = (delivery.subscription_id, delivery.event.reference), time()
                if deliveries.resend([delivery]):
                    system.records.resends.setdefault(pair, []).append(at)
                    resent += 1
        return resent

    until(resend_latest, "a delivery to resend", every=0.5)
    return Fault("manual resend", start, time())


def reactivate_disabled(system: System) -> None:
    """As their owners would. The checker decides whether each was rightly disabled."""
    with system.services_locked():
        for subscription in Subscription.objects.live().exclude(endpoint__disabled_at=None):
            subscriptions.reactivate(subscription)


def resend_given_up(system: System) -> None:
    """With what "Clear the queue" dismissed, which is resent only on request."""
    with system.services_locked():
        for subscription in Subscription.objects.filter(
            pk__in={i for i, _ in system.records.given_up}
        ):
            deliveries.resend_failed(subscription, dismissed=True, reactivate=True)


def plant_loss(system: System) -> str:
    """Deletes a queued delivery with a plain query, and returns its order's id."""
    customer = system.customers.groups["bystander"][0]
    with system.services_locked():
        subscription = Subscription.objects.get(pk=customer.id)
        subscriptions.pause(subscription)
        order = Order.objects.create(store=customer.subscriber.tenant)
        queued = subscription.deliveries.all().queued().filter(event__reference=str(order.id))
        if not queued.delete()[0]:
            raise SetupError("The delivery to be lost was not on the queue.")
        subscriptions.resume(subscription)
    return str(order.id)


def _some_to_change(system: System, random: Random) -> list[Customer]:
    """Several, since the process that holds any one of them may be dead just now."""
    return random.sample(system.customers.groups["changed"], 3)


@contextmanager
def _in_flight(
    system: System, chosen: Sequence[Customer]
) -> Iterator[tuple[Customer, Subscription]]:
    with behaving(system, chosen, "delay", BACKLOG) as customer, system.services_locked():
        yield customer, Subscription.objects.get(pk=customer.id)


def _move(customer: Customer, address: Address) -> None:
    customer.subscriber.addresses[-1].retired_at = time()
    customer.subscriber.addresses.append(address)
