"""What became of an event at each subscription, and sending it by hand."""

from datetime import timedelta

import pytest
from django.core.exceptions import PermissionDenied, ValidationError
from rest_framework import serializers

from django_webhooks import access, deliveries, event_log, subscriptions
from django_webhooks.access import log
from django_webhooks.access.actors import SITE
from django_webhooks.models import AuditEntry, Delivery, Event, Subscription
from django_webhooks.retention import purge
from django_webhooks.worker import deliver_due
from tests.shop.models import Product
from tests.support.later import later
from tests.support.threads import together


class Named(serializers.Serializer):
    name = serializers.CharField()


class Titled(serializers.Serializer):
    title = serializers.CharField(source="name")


def fate_at(subscription, event):
    [fate] = event_log.fates(Event.objects.get(pk=event.pk), [subscription])
    return fate


def causes(subscription, event):
    return [why.cause for why in fate_at(subscription, event).reasons]


def test_each_subscription_has_its_delivery_or_its_reasons(subscribe, ping, declare):
    declare("test.other")
    options = {
        "takes": {},
        "type": {"events": ["test.other"]},
        "filter": {"filter": {"region": "EU", "total__gte": 100}},
        "profile": {"profile": "meupedido"},
        "changed": {"filter": {"region": "US"}},
    }
    made = {name: subscribe(**each).subscription for name, each in options.items()}
    event = ping.emit({"region": "EU", "total": 99})
    subscriptions.update(made["changed"], filter=None)
    made["newer"] = subscribe().subscription
    made["both"] = subscribe(events=["test.other"]).subscription

    fates = dict(zip(made, event_log.fates(event, list(made.values())), strict=True))

    assert fates["takes"].delivery == Delivery.objects.get()
    assert {name: [why.cause for why in fate.reasons] for name, fate in fates.items()} == {
        "takes": [],
        "type": ["type"],
        "filter": ["filter"],
        "profile": ["profile"],
        "changed": ["changed"],
        "newer": ["newer"],
        "both": ["newer", "type"],
    }
    assert fates["filter"].reasons[0].explanation.endswith(": total is at least 100.")
    assert [name for name, fate in fates.items() if not fate.can_be_sent] == ["takes", "profile"]


def test_a_purged_delivery_is_not_blamed_on_the_settings(subscribe, ping):
    served = subscribe().subscription
    subscriptions.pause(subscribe().subscription)
    event = ping.emit({})
    deliver_due()
    with later(days=31):
        purge()
        assert causes(served, event) == ["purged"]


def test_it_goes_whatever_the_types_the_filter_and_a_pause(subscribe, ping, declare, receiver):
    declare("test.other")
    subscription = subscribe(events=["test.other"], filter={"n": 2}).subscription
    subscriptions.pause(subscription)
    event = ping.emit({"n": 1})

    assert event_log.send(event, subscription).created
    assert deliver_due() == 1
    assert not event_log.send(event, subscription).created
    assert deliver_due() == 0
    assert [request.json()["id"] for request in receiver.requests] == [str(event.id)]


def test_those_who_send_at_once_make_one_delivery_and_one_entry(transactional_db, subscribe, ping):
    pk = subscribe(filter={"n": 2}).subscription.pk
    event = ping.emit({"n": 1})

    def send():
        return log.send_event(SITE, event, Subscription.objects.get(pk=pk))

    results = together(*[send] * 4)

    assert sorted(sent.created for sent in results) == [False, False, False, True]
    assert {sent.delivery for sent in results} == {Delivery.objects.get()}
    assert AuditEntry.objects.get().message == f"Sent the event test.ping {event.id}."


def test_it_is_never_sent_in_another_version(subscribe, declare):
    made = declare("product.made", serializer={"1": Named, "2": Titled})
    subscribe()
    event = made.emit(Product(name="tea"))
    old = subscribe(version="1").subscription

    assert causes(old, event) == ["newer", "version"]
    assert not fate_at(old, event).can_be_sent
    with pytest.raises(ValidationError, match="payload version 1,"):
        event_log.send(event, old)


def test_what_cannot_be_sent_is_refused_with_its_cause(subscribe, ping):
    first = subscribe().subscription
    test = deliveries.send_test(first, "test.ping").event
    event = ping.emit({})
    deleted = subscribe().subscription
    subscriptions.delete(deleted)
    refused = {
        "test": (test, subscribe().subscription),
        "profile": (event, subscribe(profile="meupedido").subscription),
        "tenant": (event, subscribe(tenant="rival").subscription),
        "deleted": (event, deleted),
    }
    for code, arguments in refused.items():
        with pytest.raises(ValidationError) as error:
            event_log.send(*arguments)
        assert error.value.code == code
    assert causes(refused["test"][1], test) == ["test"]
    assert Delivery.objects.exclude(subscription=first).count() == 0


@pytest.mark.parametrize(("tenant", "role"), [("store", "viewer"), ("rival", "owner")])
def test_it_takes_the_right_to_resend_in_that_tenant(subscribe, ping, tenant, role):
    subscription = subscribe(tenant="store", filter={"n": 2}).subscription
    event = ping.emit({"n": 1}, tenant="store")
    actor = access.key_actor(access.create_api_key(tenant, role, "", timedelta(days=1)).secret)
    with pytest.raises(PermissionDenied):
        log.send_event(actor, event, subscription)
    assert not Delivery.objects.exists()
