"""A filter takes the objects that Django's own `filter` and `exclude` would."""

import json
import random
from datetime import UTC, datetime, timedelta
from decimal import Decimal

from django.contrib.auth.models import User
from rest_framework import serializers

from django_webhooks.encoding import encode
from django_webhooks.events import filters, matching
from django_webhooks.models import conditions
from tests.shop.models import Product, Store, Tag

# In one letter case, since databases differ on that.
NAMES = ["1.1", "1.10", "10", "tea", "team", "green tea"]
PRICES = ["1.1", "1.10", "9", "10.00"]
ORDERING = ["gt", "gte", "lt", "lte"]
TEXT_LOOKUPS = ["exact", "in", "contains", "startswith"]
FIELDS = {
    "name": (NAMES, TEXT_LOOKUPS),
    "store__name": (NAMES, [*TEXT_LOOKUPS, "isnull"]),
    "tags__name": (NAMES, [*TEXT_LOOKUPS, "isnull"]),
    "price": (PRICES, ["exact", "in", *ORDERING]),
    "listed": ([True, False], ["exact"]),
}


class Named(serializers.Serializer):
    name = serializers.CharField()


class ProductData(serializers.ModelSerializer):
    store = Named()
    tags = Named(many=True)

    class Meta:
        model = Product
        fields = ["name", "price", "listed", "store", "tags"]


class UserData(serializers.ModelSerializer):
    class Meta:
        model = User
        fields = ["last_login"]


def taken(filter_, type_, payloads):
    stored = json.dumps(conditions.to_stored(filters.clean(filter_, [type_])))
    passes = matching.compiled(stored, type_, None)
    return {pk for pk, data in payloads.items() if passes(data)}


def payloads_of(rows, serializer):
    return {row.pk: matching.parse(encode(serializer(row).data)) for row in rows}


def random_condition(dice):
    path = dice.choice(list(FIELDS))
    values, lookups = FIELDS[path]
    lookup = dice.choice(lookups)
    value = dice.sample(values, 2) if lookup == "in" else dice.choice(values)
    if lookup == "isnull":
        value = dice.random() < 0.5
    return conditions.Condition(path, dice.random() < 0.5, lookup, value)


def test_random_filters_take_what_the_database_selects(db, declare):
    dice = random.Random(7)
    stores = [None, None, *(Store.objects.create(name=name) for name in NAMES)]
    tags = [Tag.objects.create(name=name) for name in NAMES]
    for _ in range(30):
        product = Product.objects.create(
            name=dice.choice(NAMES),
            price=Decimal(dice.choice(PRICES)),
            listed=dice.random() < 0.5,
            store=dice.choice(stores),
        )
        product.tags.set(dice.sample(tags, dice.randrange(3)))
    type_ = declare("product.saved", serializer=ProductData)
    payloads = payloads_of(Product.objects.all(), ProductData)

    for _ in range(300):
        chosen = []
        for condition in (random_condition(dice) for _ in range(dice.randint(1, 3))):
            may_repeat = (condition.negated, condition.lookup) in conditions.REPEATABLE
            if may_repeat or condition.key not in {each.key for each in chosen}:
                chosen.append(condition)
        rows = Product.objects.all()
        for path, negated, lookup, value in chosen:
            narrow = rows.exclude if negated else rows.filter
            rows = narrow(**{f"{path}__{lookup}": value})
        expected = set(rows.values_list("pk", flat=True))
        assert taken(conditions.filter_of(chosen), type_, payloads) == expected, chosen


def test_a_bare_date_takes_the_times_of_that_local_day(db, declare):
    start = datetime(2027, 1, 4, tzinfo=UTC)
    moments = [None, *(start + timedelta(hours=hours) for hours in range(72))]
    User.objects.bulk_create(User(username=str(at), last_login=at) for at in moments)
    type_ = declare("user.seen", serializer=UserData)
    payloads = payloads_of(User.objects.all(), UserData)
    # The serializer writes local times, so each starts with its day.
    days = {pk: data["last_login"] and data["last_login"][:10] for pk, data in payloads.items()}
    for lookup, compare in {"exact": str.__eq__, **matching.COMPARISONS}.items():
        expected = {pk for pk, day in days.items() if day and compare(day, "2027-01-05")}
        assert taken({f"last_login__{lookup}": "2027-01-05"}, type_, payloads) == expected
        others = taken({f"last_login__not__{lookup}": "2027-01-05"}, type_, payloads)
        assert others == days.keys() - expected
