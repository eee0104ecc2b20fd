import json
from datetime import date
from decimal import Decimal

import pytest
from django.core.exceptions import ValidationError
from django.db import transaction
from hypothesis import given, settings
from hypothesis import strategies as st
from rest_framework import serializers

from django_webhooks.encoding import encode
from django_webhooks.events import filters, matching, paths
from django_webhooks.models import Delivery, Event, Subscription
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


def passes(filter_, data=DATA):
    return matching.compiled(json.dumps(filters.clean(filter_, [])))(matching.parse(encode(data)))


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
        ("note", None, ""),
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
    ],
)
def test_a_condition(key, matches, misses):
    assert (passes({key: matches}), passes({key: misses})) == (True, False)


def test_every_condition_must_hold():
    assert passes({"count": 3, "paid": True})
    assert not passes({"count": 3, "paid": False})


@pytest.mark.parametrize(
    "filter_", [{"x": None}, {"x__not": 1}, {"x__isnull": True}, {"note__x__not__in": [1]}]
)
def test_a_missing_field_does_not_match(filter_):
    assert not passes(filter_)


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
    for lookup in set(matching.LOOKUPS) - {"in", "isnull"}:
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
        ({"totl__gte": 1}, "totl__gte: None of .* Did you mean total?"),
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
        ({"total": 1, "total__exact": 2}, "twice"),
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
