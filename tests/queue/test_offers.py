import json
from datetime import timedelta
from itertools import product
from uuid import UUID, uuid4

import pytest
from django.core.exceptions import ValidationError
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext

from django_webhooks import deliveries, registry, subscriptions
from django_webhooks.models import Delivery, Event, Mode, Status, Subscription
from django_webhooks.profiles import MeuPedido
from django_webhooks.queue import offers, requeuing
from django_webhooks.worker import deliver_due
from tests.support.clockwork import deliver_all
from tests.support.orders import STORE, emit_order, order_data
from tests.support.receiver import Response
from tests.support.threads import together


@pytest.fixture
def store(subscribe):
    def store(mode="POLLING", tenant=STORE):
        return subscribe(profile="meupedido", tenant=tenant, mode=mode).subscription

    return store


def polled(subscription, types=None):
    bodies = offers.poll(Subscription.objects.get(pk=subscription.pk), types)
    return [json.loads(body)["eventId"] for body in bodies]


def acknowledge(subscription, *ids):
    return offers.acknowledge(subscription, [UUID(id_) for id_ in ids])


def acknowledged():
    done = Delivery.objects.filter(acknowledged_at__isnull=False).order_by("pk")
    return [str(delivery.event_id) for delivery in done]


def emit_many(count, name="CREATED"):
    events = registry.find(name).emit_many([order_data() for _ in range(count)], tenant=STORE)
    return [str(event.id) for event in events]


def answer(receiver, status):
    receiver.respond = lambda request: Response(status)


def pushed(receiver):
    return [request.json()["eventId"] for request in receiver.requests]


class TestModes:
    def test_polling_is_never_pushed(self, store, receiver):
        subscription, event = store("POLLING"), emit_order()
        assert deliver_all() == 0
        assert polled(subscription) == [event]

    @pytest.mark.parametrize("status", [200, 500])
    def test_both_offers_until_acknowledged_whatever_the_push_did(self, store, receiver, status):
        answer(receiver, status)
        subscription, event = store("BOTH"), emit_order()
        assert polled(subscription) == [event]
        deliver_all()
        assert event in pushed(receiver)
        assert polled(subscription) == [event]
        acknowledge(subscription, event)
        assert polled(subscription) == []

    def test_webhook_offers_nothing_that_is_or_will_be_pushed(self, store, receiver):
        subscription = store("WEBHOOK")
        emit_order()
        assert polled(subscription) == []
        answer(receiver, 500)
        assert deliver_due() == 1
        assert polled(subscription) == []
        answer(receiver, 200)
        assert deliver_all() == 1
        subscriptions.pause(subscription)
        assert polled(subscription) == []

    def test_webhook_offers_what_is_exhausted(self, store, receiver):
        answer(receiver, 500)
        subscription, event = store("WEBHOOK"), emit_order()
        deliver_all()
        assert polled(subscription) == [event]
        acknowledge(subscription, event)
        assert polled(subscription) == []

    def test_webhook_offers_what_was_cleared(self, store):
        subscription, event = store("WEBHOOK"), emit_order()
        subscriptions.clear_queue(subscription)
        emit_order()
        assert polled(subscription) == [event]

    def test_webhook_offers_what_waits_while_paused(self, store):
        subscription, before = store("WEBHOOK"), emit_order()
        subscriptions.pause(subscription)
        after = emit_order()
        assert polled(subscription) == [before, after]
        subscriptions.resume(subscription)
        assert polled(subscription) == []

    def test_webhook_offers_what_waits_while_disabled(self, store, receiver, configure):
        configure(PROFILES={"meupedido": MeuPedido(disable_after_failures=1)})
        answer(receiver, 500)
        subscription, before = store("WEBHOOK"), emit_order()
        assert deliver_all() == 1
        after = emit_order()
        assert polled(subscription) == [before, after]
        subscriptions.reactivate(subscription)
        assert polled(subscription) == []

    def test_a_resend_that_arrives_ends_the_webhook_offer(self, store):
        subscription = store("WEBHOOK")
        emit_order()
        subscriptions.clear_queue(subscription)
        deliveries.resend(Delivery.objects.all())
        assert deliver_all() == 1
        assert polled(subscription) == []

    @pytest.mark.parametrize("status", [200, 500])
    def test_acknowledging_does_not_cancel_a_push(self, store, receiver, status):
        answer(receiver, status)
        subscription, event = store("BOTH"), emit_order()
        acknowledge(subscription, event)
        assert deliver_all() == (1 if status == 200 else 4)
        assert polled(subscription) == []

    def test_test_events_are_never_offered(self, store, receiver):
        answer(receiver, 500)
        subscription = store("BOTH")
        deliveries.send_test(subscription)
        assert polled(subscription) == []
        assert deliver_all() == 1
        assert polled(subscription) == []

    @pytest.mark.parametrize(("old", "new", "status"), list(product(Mode, Mode, [200, 500])))
    def test_a_change_of_mode_strands_nothing(self, store, receiver, old, new, status):
        subscription = store(old)
        answer(receiver, 500)
        exhausted = emit_order()
        deliver_all()
        retrying = emit_order()
        deliver_due()
        waiting = emit_order()

        subscriptions.update(subscription, mode=new)
        if new != Mode.WEBHOOK:
            assert polled(subscription) == [exhausted, retrying, waiting]
        receiver.requests.clear()
        answer(receiver, status)
        deliver_all()

        pushes = Mode.POLLING not in (old, new)
        assert set(pushed(receiver)) == ({retrying, waiting} if pushes else set())
        push_sufficed = pushes and status == 200 and new == Mode.WEBHOOK
        left = [exhausted] if push_sufficed else [exhausted, retrying, waiting]
        assert polled(subscription) == left

    @pytest.mark.parametrize(("old", "new"), list(product(Mode, Mode)))
    def test_a_change_of_mode_revives_nothing_acknowledged(self, store, old, new):
        subscription = store(old)
        subscriptions.pause(subscription)
        acknowledge(subscription, emit_order())
        subscriptions.update(subscription, mode=new)
        subscriptions.clear_queue(subscription)
        assert polled(subscription) == []


class TestPages:
    def test_oldest_first_across_both_kinds_of_offer(self, store):
        subscription = store("WEBHOOK")
        events = emit_many(120)
        requeuing.dequeue(Delivery.objects.filter(event__in=events[::3]), Status.CLEARED)
        subscriptions.pause(subscription)
        assert polled(subscription) == events[:100]
        acknowledge(subscription, *events[:100])
        assert polled(subscription) == events[100:]

    @pytest.mark.parametrize(("sizes", "count"), [([400, 400, 400], 2), ([2000, 1], 1)])
    def test_a_page_is_bounded_by_bytes_but_never_empty(
        self, subscribe, ping, monkeypatch, sizes, count
    ):
        monkeypatch.setattr(offers, "PAGE_BYTES", 1000)
        subscription = subscribe(mode="POLLING").subscription
        ping.emit_many([{"text": "x" * size} for size in sizes])
        assert len(offers.poll(subscription)) == count

    def test_a_rolled_back_event_is_not_offered(self, store):
        subscription = store()
        with transaction.atomic():
            emit_order()
            transaction.set_rollback(True)
        assert polled(subscription) == []

    @pytest.mark.parametrize("types", [None, ["CREATED"]])
    def test_events_that_fit_no_envelope_are_kept_and_block_no_other(self, store, caplog, types):
        subscription = store()
        misfits, first = emit_many(250), emit_many(1)
        misfits += emit_many(150)
        rest = emit_many(120)
        Event.objects.filter(pk__in=misfits).update(payload="{}")
        assert polled(subscription, types) == first + rest[:99]
        assert caplog.text.count("does not fit") == 1
        assert acknowledged() == []

    @pytest.mark.parametrize("types", [None, ["CREATED"]])
    def test_the_number_of_queries_does_not_grow(self, store, types):
        subscription = store()

        def queries(count):
            emit_many(count, "CONFIRMED")
            emit_many(count)
            with CaptureQueriesContext(connection) as captured:
                assert acknowledge(subscription, *polled(subscription, types)) >= count
            return len(captured)

        assert queries(1) == queries(100)


class TestFilter:
    def test_only_what_the_page_passed_over_is_acknowledged(self, store):
        subscription = store()
        first, wanted, between, also, last = map(
            emit_order, ["CREATED", "CONFIRMED", "PREPARING", "DELIVERED", "CONCLUDED"]
        )
        assert polled(subscription, [" confirmed", "DELIVERED"]) == [wanted, also]
        assert acknowledged() == [first, between]
        assert polled(subscription) == [wanted, also, last]

    def test_a_full_page_acknowledges_nothing_beyond_its_end(self, store):
        subscription, page = store(), emit_many(100)
        emit_order("CONFIRMED")
        emit_order()
        assert polled(subscription, ["CREATED"]) == page
        assert acknowledged() == []

    def test_empty_pages_advance_to_a_match_beyond_the_scan(self, store, monkeypatch):
        monkeypatch.setattr(offers, "MAX_SCAN", 3)
        subscription, others, wanted = store(), emit_many(7, "CONFIRMED"), emit_order()
        assert polled(subscription, ["CREATED"]) == []
        assert acknowledged() == others[:3]
        assert polled(subscription, ["CREATED"]) == []
        assert polled(subscription, ["CREATED"]) == [wanted]
        assert acknowledged() == others

    def test_what_is_not_on_offer_is_not_passed_over(self, store):
        subscription = store("WEBHOOK")
        emit_order("CONFIRMED")
        assert polled(subscription, ["CREATED"]) == []
        assert acknowledged() == []

    @pytest.mark.parametrize("name", ["CRAETED", "", "*", "test.ping"])
    def test_an_unknown_type_acknowledges_nothing(self, store, ping, name):
        subscription = store()
        emit_order()
        with pytest.raises(ValidationError, match="no event type like"):
            polled(subscription, ["CONFIRMED", name])
        assert acknowledged() == []

    def test_an_empty_filter_acknowledges_nothing(self, store):
        subscription = store()
        emit_order()
        with pytest.raises(ValueError, match="empty filter"):
            polled(subscription, [])
        assert acknowledged() == []

    def test_a_type_of_the_contract_need_not_be_declared(self, store, declare):
        del registry.declarations["PICKED_UP"]
        subscription, event = store(), emit_order()
        assert polled(subscription, ["picked_up", "CREATED"]) == [event]

    def test_a_standard_subscription_keeps_the_other_types_on_offer(
        self, subscribe, ping, declare, monkeypatch
    ):
        monkeypatch.setattr(offers, "MAX_SCAN", 3)
        monkeypatch.setattr(offers, "PAGE_EVENTS", 3)
        pong = declare("test.Pong")
        subscription = subscribe(mode="POLLING").subscription

        def ids(types=None):
            return [UUID(json.loads(body)["id"]) for body in offers.poll(subscription, types)]

        others = ping.emit_many([{}] * 7)
        assert ids(["test.pong"]) == []
        wanted = pong.emit({})
        assert ids(["test.pong"]) == [wanted.id]
        assert acknowledged() == []
        assert ids() == ids(["test.ping"]) == [event.id for event in others[:3]]

    def test_a_standard_subscription_filters_by_declared_types_only(self, subscribe, ping):
        subscription = subscribe(mode="POLLING").subscription
        ping.emit({})
        with pytest.raises(ValidationError, match=r"test\.pong"):
            offers.poll(subscription, ["test.pong"])
        assert len(offers.poll(subscription, ["Test.Ping"])) == 1


class TestAcknowledging:
    def test_it_touches_one_subscription_only(self, store):
        mine, sibling, stranger = store(), store(), store(tenant="other")
        event, theirs = emit_order(), emit_order(tenant="other")
        assert acknowledge(mine, event, event, theirs, str(uuid4())) == 1
        assert (polled(mine), polled(sibling), polled(stranger)) == ([], [event], [theirs])

    def test_a_repeat_keeps_the_first_time(self, store, time_machine):
        subscription, event = store(), emit_order()
        acknowledge(subscription, event)
        first = Delivery.objects.get().acknowledged_at
        time_machine.move_to(first + timedelta(hours=1))
        assert acknowledge(subscription, event) == 0
        assert Delivery.objects.get().acknowledged_at == first

    @pytest.mark.django_db(transaction=True)
    def test_simultaneous_calls_count_each_event_once(self, store):
        subscription, events = store(), emit_many(50)
        counts = together(*[lambda: acknowledge(subscription, *events)] * 4)
        assert sorted(counts) == [0, 0, 0, 50]
