import json
from datetime import date
from decimal import Decimal
from types import SimpleNamespace

import pytest
from django.core.exceptions import ValidationError
from django.db import connection, transaction
from hypothesis import given, settings
from hypothesis import strategies as st
from rest_framework import serializers

from django_webhooks import subscriptions
from django_webhooks.encoding import encode
from django_webhooks.events import filters, matching, paths, wording
from django_webhooks.models import Delivery, Event, Subscription, conditions
from tests.events.reading import emitted
from tests.shop.models import Order

DATA = {
    "total": "19.90",
    "count": 3,
    "rate": 0.1,
    "zip": "01310",
    "paid": True,
    "note": None,
    "status": "Paid in full",
    "at": "2027-01-05T12:00:00Z",
    "customer": {"region": "EU"},
    "tags": ["new", "gift"],
    "lines": [{"sku": "A", "price": "5.00"}, {"sku": "B", "price": "14.90"}],
    "in": 1,
}


def passes(filter_, data=DATA, type_=None):
    stored = conditions.to_stored(filters.clean(filter_, [type_] if type_ else []))
    return matching.compiled(json.dumps(stored), type_, None)(matching.parse(encode(data)))


@pytest.mark.parametrize(
    ("key", "matches", "misses"),
    [
        ("total", 19.9, "19.91"),
        ("total", Decimal("19.900"), 19),
        ("total__gte", 3, "100"),
        ("total__lt", "100", 19.9),
        ("total__lte", "19.9", "abc"),
        ("count", " 3 ", True),
        ("count__gt", 2.5, 3),
        ("rate", "0.10", 0),
        ("zip", "01310", 1310),
        ("zip__startswith", "013", "13"),
        ("paid", True, 1),
        ("note", None, "null"),
        ("note__isnull", "True", False),
        ("status__contains", "in f", "paid"),
        ("status__not", "Paid", "Paid in full"),
        ("at", "2027-01-05T09:00:00-03:00", "2027-01-05T12:00:00-03:00"),
        ("at__gte", date(2027, 1, 5), "2027-01-06"),
        ("customer__region__in", ["US", "EU"], ["eu"]),
        ("customer__region__not__in", ["US"], ["US", "EU"]),
        ("tags", "gift", "gif"),
        ("tags__contains", "gift", "gif"),
        ("tags__not__contains", "old", "new"),
        ("lines__sku", "B", "C"),
        ("lines__sku__not", "C", "A"),
        ("lines__price__gt", 10, 15),
        ("in", 1, 2),
        ("status__contains", ["Paid", "full"], ["Paid", "part"]),
        ("status__not__contains", ["part", "late"], ["part", "full"]),
        ("status__not__startswith", ["A", "B"], ["A", "P"]),
    ],
)
def test_a_condition(key, matches, misses):
    assert (passes({key: matches}), passes({key: misses})) == (True, False)


def test_every_condition_must_hold():
    assert passes({"count": 3, "paid": True})
    assert not passes({"count": 3, "paid": False})


@pytest.mark.parametrize("data", [{}, {"metadata": None}, {"metadata": []}, {"metadata": {}}])
def test_a_missing_field_counts_as_null(data):
    assert passes({"metadata__code__not": "X"}, data)
    assert passes({"metadata__code__isnull": True}, data)
    assert not passes({"metadata__code": "X"}, data)
    assert not passes({"metadata__code__not": None}, data)


@pytest.mark.parametrize(
    ("at", "lookups"),
    [
        ("2027-01-05T02:59:59.999999Z", {"lt", "lte"}),
        ("2027-01-05T03:00:00Z", {"exact", "lte", "gte"}),
        ("2027-01-06T02:59:59.999999Z", {"exact", "lte", "gte"}),
        ("2027-01-06T03:00:00Z", {"gt", "gte"}),
    ],
)
def test_a_bare_date_is_the_whole_day_in_the_sites_zone(settings, at, lookups):
    settings.TIME_ZONE = "America/Sao_Paulo"
    matching.compiled.cache_clear()
    tried = ("exact", *matching.COMPARISONS)
    assert {it for it in tried if passes({f"at__{it}": "2027-01-05"}, {"at": at})} == lookups
    matching.compiled.cache_clear()


scalars = st.sampled_from(
    [
        None,
        True,
        0,
        -1.5,
        1e300,
        10**400,
        "",
        "7",
        "9" * 5000,
        "0001-01-01T00:00+14:00",
        "2027-13-45",
    ]
) | st.text(max_size=3)
values = st.recursive(
    scalars, lambda v: st.lists(v) | st.fixed_dictionaries({"a": v}), max_leaves=4
)


@settings(derandomize=True, database=None, deadline=None, suppress_health_check=["too_slow"])
@given(values, st.sampled_from([1, "7", "x", "9999-12-31", 0.5]))
def test_no_data_makes_a_filter_raise(value, wanted):
    for lookup in set(conditions.LOOKUPS) - {"in", "isnull"}:
        for path in ("a", "a__a"):
            plain = passes({f"{path}__{lookup}": wanted}, {"a": value})
            assert not (plain and passes({f"{path}__not__{lookup}": wanted}, {"a": value}))


class Customer(serializers.Serializer):
    region = serializers.CharField()
    password = serializers.CharField(write_only=True)


class Sale(serializers.Serializer):
    total = serializers.DecimalField(8, 2)
    paid = serializers.BooleanField()
    customer = Customer()
    guests = Customer(many=True)
    extra = serializers.JSONField()


@pytest.fixture
def sale(declare):
    return declare("sale.made", serializer=Sale)


def test_the_paths_come_from_the_serializer(sale):
    assert paths.of([sale]) == {
        "total": "number",
        "paid": "boolean",
        "customer": "object",
        "customer__region": "string",
        "guests": "list",
        "guests__region": "string",
        "extra": "any",
    }


@pytest.mark.parametrize(
    ("filter_", "cause"),
    [
        ({"totl__gte": 1}, "totl is at least 1: None of .* Did you mean total?"),
        ({"Customer.Region": "EU"}, "Did you mean customer__region?"),
        ({"customer__password": "x"}, "None of the chosen"),
        ({"total__gtee": 1}, "None of the chosen"),
        ({"extra__name__regex": "a+"}, "Use one of these lookups"),
        ({"total__gte": "19,90"}, "Give a number"),
        ({"paid": "maybe"}, "true or false"),
        ({"customer": "EU"}, "group of fields"),
        ({"total__in": "1"}, "a list of 1 to 100"),
        ({"total__in": list(range(101))}, "a list of 1 to 100"),
        ({"total__gt": None}, "a number or some text"),
        ({"total": 1, "total__exact": 2}, "use one “is one of”"),
        ({"extra": "x" * 201}, "200 characters"),
        ({"extra": "a\0"}, "A value is"),
        ({"extra": float("nan")}, "A value is"),
        ({"extra": {"a": 1}}, "A value is"),
        ({"extra" + "__a" * 8: 1}, "1 to 8"),
        ({"extra__\0": 1}, "1 to 8"),
        ({f"extra__{n}": 1 for n in range(21)}, "at most 20"),
        (["total"], "an object"),
    ],
)
def test_a_bad_filter_is_refused_with_its_cause(sale, filter_, cause):
    with pytest.raises(ValidationError, match=cause):
        filters.clean(filter_, [sale])


def test_what_a_form_gives_as_text_is_stored_in_its_kind(sale):
    typed = {" paid__exact": "True ", "total__gte": " 19.90", "extra__any__thing": Decimal(1)}
    stored = {"paid": True, "total__gte": "19.90", "extra__any__thing": "1"}
    assert filters.clean(typed, [sale]) == stored
    assert filters.clean({}, [sale]) is None


def test_any_path_is_allowed_when_one_type_has_no_schema(sale, ping):
    assert filters.clean({"colour": "red"}, [sale, ping]) == {"colour": "red"}


def test_only_the_subscriptions_that_match_get_an_event(ping, subscribe):
    large, eu = (subscribe(filter=f).subscription for f in ({"total__gte": 100}, {"region": "EU"}))
    ping.emit_many([{"total": Decimal("100.00")}, {"total": 1, "region": "EU"}, {"total": [{}]}])
    assert [d.subscription for d in Delivery.objects.order_by("pk")] == [large, eu]
    assert Event.objects.filter(deliveries=None).count() == 1


def test_a_filter_judges_the_final_payload(db, bind_order):
    bind_order("order.saved")
    Subscription.objects.update(filter={"lines__contains": "tea", "status": "new"})
    with transaction.atomic():
        Order.objects.create(note="kept").lines.create(name="tea")
        dropped = Order.objects.create(note="dropped")
        dropped.lines.create(name="tea")
        dropped.status = "paid"
        dropped.save()
    assert emitted("note") == ["kept"]


def test_the_preview_judges_the_tenants_own_recent_events(ping, subscribe):
    subscription = subscribe(tenant="a").subscription
    subscribe(tenant="b")
    small, large = ping.emit_many([{"n": 1}, {"n": 9}], tenant="a")
    ping.emit({"n": 9}, tenant="b")
    assert filters.preview(subscription, {"n__gt": 5}) == [(large, True), (small, False)]


def test_the_preview_leaves_out_an_event_that_lacks_the_payload_version(declare, subscribe):
    written = declare("test.written", serializer={"1": Edition, "2": Edition})
    subscribe(tenant="a")
    written.emit(SimpleNamespace(number=1), tenant="a")
    older = subscribe(tenant="a", version="1").subscription
    kept = written.emit(SimpleNamespace(number=2), tenant="a")
    assert filters.preview(older, None) == [(kept, True)]


class Edition(serializers.Serializer):
    number = serializers.IntegerField()


class Article(serializers.Serializer):
    version = serializers.CharField()
    price = serializers.DecimalField(8, 2)
    words = serializers.IntegerField()
    free = serializers.BooleanField()
    status = serializers.ChoiceField(["draft", "published"])
    at = serializers.DateTimeField()
    day = serializers.DateField()
    opens = serializers.TimeField()
    key = serializers.UUIDField()
    ratings = serializers.ListField(child=serializers.IntegerField())
    authors = Customer(many=True)


@pytest.fixture
def article(declare):
    return declare("article.saved", "Article saved", serializer=Article)


@pytest.mark.parametrize(
    ("filter_", "message"),
    [
        ({"version": ""}, 'version is "": Give a value'),
        ({"version": True}, "version is true: Give a number or some text"),
        ({"version__isnull": True}, "version is null: This field is never null"),
        ({"price": "1.234"}, "at most 2 digits"),
        ({"price__contains": "R$"}, "Give a number"),
        ({"words__not": 1.5}, "words is not 1.5: Give a whole number"),
        ({"free__gt": 0}, "Use “is” or “is not”"),
        ({"status__in": ["draft", "Published"]}, "always one of: draft, published"),
        ({"status__startswith": "x"}, "always one of"),
        ({"at__gte": "05/01/2027"}, "such as 2027-01-31 or"),
        ({"day": "2027-01-05T10:00"}, "Give a date,"),
        ({"opens__lt": "noon"}, "time of day"),
        ({"key": "ff2458"}, "Give a UUID"),
        ({"ratings__contains": "good"}, "whole number"),
        ({"authors__contains": "Ana"}, "group of fields"),
    ],
)
def test_what_cannot_match_the_declared_type_is_refused(article, filter_, message):
    with pytest.raises(ValidationError) as caught:
        filters.clean(filter_, [article])
    assert message in caught.value.messages[0]


def test_a_value_is_saved_as_its_field_spells_it(article):
    key = "ff2458aa-91d3-4a68-b5f1-2d8a6e3c9f40"
    typed = {"key": key.upper().replace("-", ""), "opens": "09:30"}
    assert filters.clean(typed, [article]) == {"key": key, "opens": "09:30:00"}


def test_a_serializer_that_shapes_its_own_data_is_not_second_guessed(declare):
    class Translated(Article):
        def to_representation(self, instance):
            return {"status": "Rascunho", "at": "05/01/2027"}

    filter_ = {"status": "Rascunho", "at": "05/01/2027"}
    assert filters.clean(filter_, [declare("a.b", serializer=Translated)]) == filter_


def test_a_text_field_compares_as_text(article, subscribe):
    assert passes({"price": "1.10"}, {"price": "1.1"}, article)
    assert passes({"version__lte": "19999"}, {"version": "01310"}, article)
    subscribe(filter={"version": "1.10"})
    article.emit_many([{"version": "1.1"}, {"version": "1.10"}])
    assert [it.event.data for it in Delivery.objects.all()] == [{"version": "1.10"}]


def test_the_types_that_can_never_pass_are_named(article, sale, subscribe):
    events = [article.name, sale.name]
    made = subscribe(events=events, filter={"total__gte": 1, "status__not": "draft"})
    assert made.filter_warnings == [
        "These events are never sent, as none can meet “total is at least 1”: Article saved."
    ]


def test_a_saved_condition_may_stay_while_it_can_match(article, sale, subscribe):
    subscription = subscribe(events=[article.name]).subscription
    saved = {"version": "", "status__in": ["draft", "gone"]}
    Subscription.objects.update(filter=saved)
    subscriptions.update(subscription, events=[article.name, sale.name])
    assert Subscription.objects.get().filter == saved


def test_repeated_conditions_are_stored_as_an_older_process_can_read_them(subscribe):
    filter_ = {"title__not__startswith": ["a", "b", "c"]}
    subscribe(filter=filter_)
    assert Subscription.objects.get().filter == filter_
    with connection.cursor() as cursor:
        cursor.execute("SELECT s.filter FROM django_webhooks_subscription s")
        assert json.loads(cursor.fetchone()[0]) == {
            "title__not__startswith": "a",
            "title__not__exact": {"title__not__startswith": ["b", "c"]},
        }


def test_the_failing_condition_is_put_in_words():
    filter_ = {"count": 3, "status__not__contains": ["part", "full"]}
    failing = matching.failing(filter_, DATA, None, None)
    assert wording.describe(failing) == "status does not contain full"
    assert matching.failing({"count": 3}, DATA, None, None) is None
