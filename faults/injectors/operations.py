"""What people do to subscriptions, done while requests are in flight."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from random import Random
from time import time

from django_webhooks import deliveries, retention, subscriptions
from django_webhooks.models import Delivery, Status, Subscription
from faults.cast import Member, url_of
from faults.host.models import Order
from faults.injectors.receivers import in_mood
from faults.ledger.records import Address, Fault
from faults.rig.waiting import RigError, until
from faults.stage import Stage

# More than a subscription may have in flight, so that some are still queued.
BACKLOG = 24


def rotate_secret(stage: Stage, random: Random) -> Fault:
    start, revoke = time(), random.random() < 0.5
    with _in_mid_flight(stage, _some_to_change(stage, random)) as (member, subscription):
        secret = subscriptions.rotate_secret(subscription, revoke=revoke)
        _move(member, Address(member.subscriber.addresses[-1].path, secret))
    return Fault("secret rotated", start, time())


def change_url(stage: Stage, random: Random) -> Fault:
    start = time()
    with _in_mid_flight(stage, _some_to_change(stage, random)) as (member, subscription):
        addresses = member.subscriber.addresses
        path = f"/{member.name}/{member.pace}/{len(addresses)}"
        changed = subscriptions.update(subscription, url=url_of(path))
        _move(member, Address(path, changed.secret or addresses[-1].secret))
    return Fault("URL changed", start, time())


def clear_queue(stage: Stage, random: Random) -> Fault:
    start = time()
    with _in_mid_flight(stage, _some_to_change(stage, random)) as (member, subscription):
        subscriptions.clear_queue(subscription)
        stage.books.clearings.setdefault(member.id, []).append(time())
    return Fault("queue cleared", start, time())


def delete(stage: Stage, random: Random) -> Fault:
    start = time()
    doomed = next(m for m in stage.cast.parts["doomed"] if m.subscriber.deleted_at > start)
    with _in_mid_flight(stage, [doomed]) as (member, subscription):
        member.subscriber.deleting_at = time()
        subscriptions.delete(subscription)
        member.subscriber.deleted_at = time()
    return Fault("subscription deleted", start, time())


def purge(stage: Stage, random: Random) -> Fault:
    start = time()

    def purge_a_while() -> int:
        with _in_mid_flight(stage, _some_to_change(stage, random)):
            return retention.purge(seconds=3).deliveries

    until(purge_a_while, "a delivery to be purged", every=1)
    return Fault("purge", start, time())


def resend(stage: Stage, random: Random) -> Fault:
    start = time()
    ids = [m.id for m in stage.cast.parts["bystander"] if m.subscriber.mode == "WEBHOOK"]

    def resend_latest() -> int:
        resent = 0
        with stage.holding_services():
            delivered = Delivery.objects.filter(subscription__in=ids, status=Status.DELIVERED)
            for delivery in delivered.select_related("event").order_by("-pk")[:10]:
                pair, at = (delivery.subscription_id, delivery.event.reference), time()
                if deliveries.resend([delivery]):
                    stage.books.resends.setdefault(pair, []).append(at)
                    resent += 1
        return resent

    until(resend_latest, "a delivery to resend", every=0.5)
    return Fault("manual resend", start, time())


def reactivate_disabled(stage: Stage) -> None:
    """As their owners would. The ledger judges whether they deserved the disabling."""
    with stage.holding_services():
        for subscription in Subscription.objects.live().exclude(endpoint__disabled_at=None):
            subscriptions.reactivate(subscription)


def recover_parked(stage: Stage) -> None:
    with stage.holding_services():
        for subscription in Subscription.objects.filter(pk__in={i for i, _ in stage.books.parked}):
            subscriptions.reactivate_and_resend(subscription)


def plant_loss(stage: Stage) -> str:
    """Deletes a queued delivery behind the product's back, and returns its order's id."""
    member = stage.cast.parts["bystander"][0]
    with stage.holding_services():
        subscription = Subscription.objects.get(pk=member.id)
        subscriptions.pause(subscription)
        order = Order.objects.create(store=member.subscriber.tenant)
        queued = subscription.deliveries.all().queued().filter(event__reference=str(order.id))
        if not queued.delete()[0]:
            raise RigError("The delivery to be lost was not on the queue.")
        subscriptions.resume(subscription)
    return str(order.id)


def _some_to_change(stage: Stage, random: Random) -> list[Member]:
    """Several, since the worker that holds any one of them may be dead just now."""
    return random.sample(stage.cast.parts["changed"], 3)


@contextmanager
def _in_mid_flight(
    stage: Stage, members: Sequence[Member]
) -> Iterator[tuple[Member, Subscription]]:
    with in_mood(stage, members, "linger", BACKLOG) as member, stage.holding_services():
        yield member, Subscription.objects.get(pk=member.id)


def _move(member: Member, address: Address) -> None:
    member.subscriber.addresses[-1].retired_at = time()
    member.subscriber.addresses.append(address)
