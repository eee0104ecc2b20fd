import random
from datetime import timedelta
from uuid import UUID

import pytest
import time_machine
from django.db import connection
from django.db.models.signals import post_delete
from django.test.utils import CaptureQueriesContext

from django_webhooks import retention
from django_webhooks.events import search, word_index
from django_webhooks.models import Delivery, Event, WordBlock, clock
from django_webhooks.retention import batches
from django_webhooks.worker import upkeep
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


def index(minutes_later=2):
    with time_machine.travel(clock.now() + timedelta(minutes=minutes_later)):
        assert not word_index.catch_up(60)


def titled(type_, *titles, tenant=None):
    return type_.emit_many([{"shown": title} for title in titles], tenant=tenant)


def indexed_ids():
    stored = b"".join(WordBlock.objects.values_list("event_ids", flat=True))
    return sorted(UUID(bytes=stored[start : start + 16]) for start in range(0, len(stored), 16))


@pytest.mark.parametrize("is_indexed", [False, True])
def test_words_of_the_subject_find_it_in_any_order_case_and_accents(placed, is_indexed):
    vote, trip, tokyo = titled(
        placed, "Eleições: São Paulo vota", "De Łódź a São_Luís", "東京の天気"
    )
    if is_indexed:
        index()
    assert found("SAO") == {vote, trip}
    assert found("paulo, eleicoes") == {vote}
    assert found("lodz luís") == {trip}
    assert found("天気") == {tokyo}
    assert found("paulo luis") == found("vot") == set()


@pytest.mark.parametrize("title", ["a" * 99 + " tail", "é… " * 50])
def test_a_long_title_is_found_wherever_it_was_cut(placed, title):
    assert set(titled(placed, title)) == found(title)


def test_the_index_finds_what_reading_every_subject_would(placed, subscribe, monkeypatch):
    monkeypatch.setattr(word_index, "BATCH", 90)
    monkeypatch.setattr(word_index, "MAX_EVENTS", 2)
    subscribe(tenant="other")
    dice = random.Random(1)
    vocabulary = ["all", *(f"w{n}" for n in range(30))]
    for tenant in (None, "other", None):
        titles = [" ".join(["all", *dice.sample(vocabulary, 4)]) for _ in range(250)]
        last = titled(placed, *titles, tenant=tenant)[-1]
        if tenant:
            index()
    own = Event.objects.filter(tenant=last.tenant_id).order_by("-pk")
    subjects = dict(own.values_list("pk", "subject"))
    for _ in range(2):
        for words in [{"all"}, *(set(dice.sample(vocabulary, n)) for n in (1, 1, 2, 2, 3))]:
            expected = [pk for pk, subject in subjects.items() if words <= set(subject.split())]
            for limit in (7, 1000):
                assert word_index.find(own, words, [last.tenant_id], limit) == expected[:limit]
            assert word_index.find(own, words, None, 1000) == expected
        index()


def test_only_a_few_indexed_events_are_read_for_a_rare_word(placed):
    events = titled(placed, *(f"Order {n}" for n in range(300)))
    with time_machine.travel(clock.now() + timedelta(minutes=2)):
        upkeep.maintain(None, 60)
    with CaptureQueriesContext(connection) as queries:
        assert word_index.find(Event.objects.all(), {"order", "42"}, None, 10) == [events[42].pk]
    read = [event for event in events if event.pk.hex in queries[-1]["sql"]]
    assert events[42] in read
    assert len(read) <= 10


def test_an_event_that_commits_late_is_indexed_by_a_later_pass(placed):
    began = clock.now() - timedelta(minutes=5)
    index()
    with time_machine.travel(began):
        [late] = titled(placed, "A long import")
    index(minutes_later=20)
    assert found("import") == {late}
    index(minutes_later=3000)
    assert indexed_ids() == sorted(Event.objects.values_list("pk", flat=True))


def test_the_purge_leaves_no_trace_of_an_events_words(placed):
    index()
    before = WordBlock.objects.get()
    [secret] = titled(placed, "Maria Silva")
    index()
    Delivery.objects.filter(event=secret).delete()
    batches.delete_bare_events(Event.objects.all(), batches.Purged())
    after = WordBlock.objects.get()
    assert (after.bits, after.event_ids) == (before.bits, before.event_ids)
    assert len(found("#000000")) == 1


def test_erasing_a_tenant_removes_its_words_and_no_others(placed, subscribe):
    subscribe(tenant="leaving")
    titled(placed, "Maria Silva", tenant="leaving")
    index()
    retention.erase_tenant("leaving")
    assert indexed_ids() == [Event.objects.get().pk]
