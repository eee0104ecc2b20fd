import json

import pytest
from django.core.exceptions import ImproperlyConfigured, ValidationError
from django.core.management import call_command
from rest_framework import serializers

from django_webhooks import registry, subscribe, subscriptions
from django_webhooks.events import filters, versions
from django_webhooks.models import Event
from django_webhooks.queue import offers
from django_webhooks.testing import Sandbox
from tests.shop.models import Product


class V1(serializers.Serializer):
    name = serializers.CharField()


class V2(serializers.Serializer):
    title = serializers.CharField(source="name")


class V3(serializers.Serializer):
    label = serializers.CharField(source="name")


TEA = Product(name="tea")


@pytest.fixture
def webhooks(db):
    with Sandbox() as sandbox:
        yield sandbox


@pytest.fixture
def release(declare):
    """Declares a type anew, as a later release of the host would."""

    def release(serializer, name="product.made"):
        registry.declarations.pop(name, None)
        return declare(name, serializer=serializer)

    return release


def listen(path, **options):
    return subscribe(url=f"https://example.com/{path}", **options).subscription


def arrived(webhooks):
    return {r.url.rpartition("/")[2]: r.json()["data"] for r in webhooks.deliver()}


def test_each_subscription_gets_its_version_under_one_id(webhooks, release):
    made = release({"1": V1, "2": V2, "3": V3})
    listen("old", version="1")
    assert listen("new").version == "3"
    event = made.emit(TEA)

    assert arrived(webhooks) == {"old": {"name": "tea"}, "new": {"label": "tea"}}
    assert {request.json()["id"] for request in webhooks.requests} == {str(event.id)}
    stored = Event.objects.get()
    assert "title" not in stored.payload + stored.other_payloads


def test_polling_gives_the_pinned_version(webhooks, release):
    made = release({"1": V1, "2": V2})
    polled = [subscribe(mode="POLLING", version=name).subscription for name in ("1", "2")]
    made.emit(TEA)
    data = [json.loads(body)["data"] for each in polled for body in offers.poll(each)]
    assert data == [{"name": "tea"}, {"title": "tea"}]


def test_one_version_in_use_is_stored_as_any_payload_is(webhooks, release, configure):
    configure(KEEP_EVENTS="wanted")
    made = release({"1": V1, "2": V2})
    listen("old", version="1")
    made.emit(TEA)
    assert Event.objects.values_list("payload", "other_payloads").get() == ('{"name":"tea"}', None)


def test_no_release_moves_a_subscription(webhooks, release):
    release(V1)
    listen("first")
    release({"1": V1, "2": V2}, "other.made")
    listen("second")
    release({"1": V1, "2": V2})
    listen("third")
    release({"1": V1, "2": V2, "3": V3}).emit(TEA)
    name = {"name": "tea"}
    assert arrived(webhooks) == {"first": name, "second": name, "third": {"title": "tea"}}


def test_moving_a_subscription_changes_only_later_events(webhooks, release):
    made = release({"1": V1, "2": V2})
    subscription = listen("own", version="1")
    made.emit(TEA)
    assert subscriptions.update(subscription, version="2").secret is None
    made.emit(TEA)
    assert [r.json()["data"] for r in webhooks.deliver()] == [{"name": "tea"}, {"title": "tea"}]


def test_a_filter_judges_the_version_that_is_taken(webhooks, release):
    made = release({"1": V1, "2": V2})
    listen("old", version="1", filter={"name": "tea"})
    listen("new", filter={"title": "cake"})
    made.emit(TEA)
    assert arrived(webhooks) == {"old": {"name": "tea"}}


def test_a_filters_path_must_be_in_the_pinned_version(release):
    types = [release({"1": V1, "2": V2})]
    assert filters.clean({"title": "tea"}, types, versions.pin("2")[1])
    with pytest.raises(ValidationError, match="None of the chosen"):
        filters.clean({"title": "tea"}, types, versions.pin("1")[1])


def test_a_type_that_lacks_the_version_gives_the_one_it_had_then(release):
    release({"2026-01": V1, "2027-01": V3}, "a")
    release({"2026-01": V1, "2026-06": V2}, "b")
    release({"2027-01": V3}, "c")
    assert versions.names() == ["2026-01", "2026-06", "2027-01"]
    assert versions.pin(" 2026-06") == ("2026-06", {"a": "2026-01", "b": "2026-06", "c": "2027-01"})
    with pytest.raises(ValidationError, match="2026-01, 2026-06, 2027-01"):
        versions.pin("2025")


def test_a_removed_version_is_named_and_its_subscription_gets_the_oldest(webhooks, release):
    release({"1": V1, "2": V2, "3": V3})
    subscription = listen("old", version="1")
    assert list(versions.problems()) == []
    release({"2": V2, "3": V3}).emit(TEA)
    [problem] = versions.problems()
    assert "'1' of product.made" in problem
    assert problem.endswith(f": {subscription.pk}.")
    assert arrived(webhooks) == {"old": {"title": "tea"}}


def test_a_removed_version_is_named_for_a_subscription_that_is_older_than_it(webhooks, release):
    release(V1)
    subscription = listen("first")
    release({"1": V1, "2": V2})
    listen("second")
    call_command("migrate", verbosity=0)
    release({"2": V2})
    [problem] = versions.problems()
    assert "'1' of product.made" in problem
    assert problem.endswith(f": {subscription.pk}.")


def test_giving_the_same_version_again_moves_only_what_was_removed(webhooks, release):
    release({"2": V2}, "first.made")
    subscription = listen("own")
    release({"1": V1, "2": V2})
    other = release({"1": V1, "2": V2}, "other.made")
    call_command("migrate", verbosity=0)
    release({"2": V2})
    assert list(versions.problems())
    subscriptions.update(subscription, version="2")
    other.emit(TEA)
    assert (list(versions.problems()), arrived(webhooks)) == ([], {"own": {"name": "tea"}})


@pytest.mark.parametrize("serializer", [{}, {1: V1}, {"": V1}, {"a b": V1}])
def test_a_version_needs_a_plain_name(declare, serializer):
    with pytest.raises(ImproperlyConfigured, match="version"):
        declare("product.made", serializer=serializer)
