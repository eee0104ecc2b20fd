from uuid import UUID

import pytest
from django.db.models.signals import post_delete

from django_webhooks.events import search
from django_webhooks.models import Delivery, Event
from tests.shop.models import Bundle, Line, Order, Product

ORDER_ID = UUID("ff2458aa-91d3-4a68-b5f1-2d8a6e3c9f40")


def found(term):
    events = set(search.events(Event.objects.all(), term))
    deliveries = search.deliveries(Delivery.objects.all(), term, Event.objects.all())
    assert {delivery.event for delivery in deliveries} == events
    return events


@pytest.fixture
def placed(declare, subscribe):
    subscribe()
    type_ = declare("order.placed", subject="shown")
    type_.emit({"orderId": UUID(int=1), "shown": "#000000"})
    return type_


@pytest.mark.parametrize(
    "term",
    [
        "#ff2458",
        "FF2458",
        " # ff2458\u00a0",
        str(ORDER_ID),
        ORDER_ID.hex,
        f"{{{ORDER_ID}}}".upper(),
    ],
)
def test_an_order_is_found_as_people_write_it(placed, term):
    event = placed.emit({"orderId": ORDER_ID, "shown": "#FF2458"})
    assert found(term) == {event}
    assert Event.objects.get(pk=event.pk).caption == "#FF2458"


def test_a_subject_is_one_short_line_that_matches_without_accents(placed):
    event = placed.emit({"shown": "Pão\nde  Queijo\0"})
    assert (event.subject, found("pao de queijo")) == ("Pão de Queijo", {event})
    assert {placed.emit({"shown": "x" * 300})} == found("x" * 300)


@pytest.mark.parametrize("term", ["#", ":", "\0", "\ud800", "%", "a:\0", "ff24"])
def test_an_odd_term_finds_nothing(placed, term):
    placed.emit({"shown": "#ff2458"})
    assert found(term) == set()


def test_events_and_deliveries_are_found_by_their_own_ids(placed):
    event = placed.emit({})
    delivery = event.deliveries.get()
    assert found(event.id.hex) == {event}
    assert list(search.deliveries(Delivery.objects, delivery.uuid.hex, Event.objects)) == [delivery]


def test_only_visible_events_are_searched(placed):
    assert not search.deliveries(Delivery.objects.all(), "000000", Event.objects.none())


def test_an_object_is_found_by_its_key_whatever_the_payload_calls_it(db, bind_order):
    class Prefixed(bind_order("order.saved").serializer):
        def to_representation(self, instance):
            return {"article_id": f"art_{instance.pk}"}

    shown = {"serializer": Prefixed}
    bind_order("line.saved", sender=Line, declared={**shown, "about": "order"})
    bind_order("product.saved", sender=Product, declared=shown)
    bind_order("order.deleted", signal=post_delete)
    order = Order.objects.create(pk=150)
    order.lines.create(pk=7)
    Bundle.objects.create(pk=150, id=150)
    Order.objects.get().delete()

    def types(events):
        return sorted(event.type for event in events)

    own = ["line.saved", "order.deleted", "order.saved"]
    assert types(search.about(order)) == types(found(search.object_key(order))) == own
    assert (
        types(search.about(Product.objects.get())) == types(found("art_150")) == ["product.saved"]
    )
    assert types(found("150")) == [*own, "product.saved"]
