"""Tenants, the serializer's context, and muting."""

import asyncio
from datetime import UTC, datetime, timedelta
from functools import lru_cache

import pytest
import time_machine
from asgiref.sync import async_to_sync
from django.db import connection, transaction
from django.dispatch import Signal
from django.test.utils import CaptureQueriesContext
from django.urls import path
from django.utils import timezone, translation
from rest_framework import serializers

from django_webhooks import ChangesField, InvalidEventData, muted, subscribe
from django_webhooks.catalog.schemas import data_schema
from django_webhooks.checks.declarations import check_event_types
from django_webhooks.testing import Sandbox
from tests.events.reading import emitted, emitted_types
from tests.shop.models import Order, Store
from tests.support.threads import together

urlpatterns = [path("orders/<int:pk>/", print, name="order-detail")]


@pytest.fixture
def webhooks(db):
    with Sandbox() as sandbox:
        yield sandbox


def order_of(*partners):
    with transaction.atomic():
        order = Order.objects.create()
        for partner in partners:
            order.lines.create(name=f"of {partner}", partner=partner)
    return order


class ByMethod(serializers.Serializer):
    lines = serializers.SerializerMethodField()

    def get_lines(self, order):
        return [line.name for line in order.lines.filter(partner=self.context["tenant"])]


class ByCache(ByMethod):
    def get_lines(self, order):
        return vars(self).setdefault("cached", super().get_lines(order))


class ByCachedMethod(ByMethod):
    @lru_cache  # noqa: B019
    def get_lines(self, order):
        return super().get_lines(order)


class RememberingField(serializers.Field):
    def __init__(self):
        super().__init__(source="*")
        self.lines = []

    def to_representation(self, order):
        if not self.lines:
            self.lines += [line.name for line in order.lines.filter(partner=self.context["tenant"])]
        return self.lines


class ByRememberingField(serializers.Serializer):
    lines = RememberingField()


class ByFields(serializers.Serializer):
    def get_fields(self):
        return {
            "lines": serializers.ListField(source="x", default=[f"of {self.context['tenant']}"])
        }


class ByNesting(serializers.Serializer):
    inner = ByFields(source="*")

    def to_representation(self, order):
        return super().to_representation(order)["inner"]


@pytest.mark.parametrize(
    "serializer", [ByMethod, ByCache, ByCachedMethod, ByRememberingField, ByFields, ByNesting]
)
def test_each_tenant_of_one_change_gets_its_own_cut(webhooks, bind_order, serializer):
    bind_order("order.saved", declared={"serializer": serializer, "tenant": "lines.partner"})
    order_of("a", "b")
    order_of()
    assert sorted((e.tenant_key, e.data["lines"]) for e in webhooks.emitted()) == [
        ("a", ["of a"]),
        ("b", ["of b"]),
    ]


def test_emit_many_makes_one_event_per_tenant_and_emit_refuses_a_list(webhooks, declare):
    type_ = declare("note.made", tenant=lambda data: data["to"])
    assert len(type_.emit_many([{"to": ["a", "b", "a", None]}, {"to": "c"}])) == 3
    assert [event.tenant_key for event in webhooks.emitted()] == ["a", "b", "c"]
    with pytest.raises(InvalidEventData, match="emit_many"):
        type_.emit({"to": ["a"]})


def test_a_tenant_behind_a_foreign_key_is_read_only_if_it_is_used(webhooks, bind_order):
    class WithTenant(serializers.Serializer):
        def to_representation(self, order):
            return {"name": self.context["tenant"].name} if order.note else {}

    store = Store.objects.create(name="Centro")
    bind_order("order.saved", declared={"serializer": WithTenant, "tenant": "courier"})
    with CaptureQueriesContext(connection) as queries:
        Order.objects.create(courier=store)
    Order.objects.create(courier=store, note="used")
    assert not [query for query in queries if "shop_store" in query["sql"]]
    assert [event.data for event in webhooks.emitted(tenant=store)] == [{}, {"name": "Centro"}]


def test_the_context_has_previous_values_and_the_signals_arguments(db, bind_order):
    class Context(serializers.Serializer):
        def to_representation(self, order):
            signal = self.context["signal"]
            return {"seen": [self.context["previous"], signal.get("created"), signal.get("by")]}

    signal, declared = Signal(), {"serializer": Context}
    bind_order("order.moved", fields=["status"], declared=declared)
    noted = bind_order("order.noted", signal=signal, declared=declared)
    order = Order.objects.create()
    order.status = "paid"
    order.save()
    signal.send(Order, instance=order, by="phone")
    noted.emit(order)
    assert emitted("seen") == [
        [{"status": None}, True, None],
        [{"status": "new"}, False, None],
        [{}, None, "phone"],
        [{}, None, None],
    ]


class WithChanges(serializers.Serializer):
    situation = serializers.CharField(source="status")
    due = serializers.DateField()
    courier = serializers.CharField(source="courier.name", default=None)
    changes = ChangesField()


def test_changes_are_in_the_payloads_terms_and_show_no_hidden_column(db, bind_order):
    fields = ["status", "due", "courier", "note"]
    type_ = bind_order("order.changed", fields=fields, declared={"serializer": WithChanges})
    order = Order.objects.create(courier=Store.objects.create(name="Ana"))
    order.status, order.note, order.courier = "paid", "hidden", Store.objects.create(name="Bia")
    order.save()
    assert emitted("changes") == [
        {"situation": {"old": None, "new": "new"}, "courier": {"old": None, "new": "Ana"}},
        {"situation": {"old": "new", "new": "paid"}, "courier": {"old": "Ana", "new": "Bia"}},
    ]
    described = data_schema(type_)["properties"]["changes"]
    assert "changed" in described["description"]
    assert set(described["additionalProperties"]["properties"]) == {"old", "new"}


def test_editors_with_different_languages_and_zones_give_one_payload(db, bind_order):
    class Labelled(serializers.Serializer):
        label = serializers.CharField(source="get_status_display")
        placed_at = serializers.DateTimeField()

    bind_order("order.saved", declared={"serializer": Labelled})
    order = Order.objects.create(status="paid", placed_at=timezone.now())
    with translation.override("de"), timezone.override("Asia/Tokyo"):
        order.save()
        assert (order.get_status_display(), timezone.get_current_timezone_name()) == (
            "Ja",
            "Asia/Tokyo",
        )
    assert emitted("label") == ["Yes", "Yes"]
    assert len(set(emitted("placed_at"))) == 1


class WithLinks(serializers.ModelSerializer):
    class Meta:
        model = Order
        fields = ["invoice", "url"]


@pytest.mark.urls(__name__)
def test_files_and_links_are_absolute(db, bind_order, configure, settings):
    settings.MEDIA_URL = "/media/"
    configure(BASE_URL="https://shop.example:8443/")
    bind_order("order.saved", declared={"serializer": WithLinks})
    order = Order.objects.create(invoice="a.pdf")
    assert emitted("invoice") == ["https://shop.example:8443/media/a.pdf"]
    assert emitted("url") == [f"https://shop.example:8443/orders/{order.pk}/"]
    assert check_event_types() == []


@pytest.mark.parametrize(
    ("media_url", "field"), [("/media/", "invoice"), ("https://cdn.example/", "url")]
)
def test_a_check_names_a_field_that_needs_base_url(declare, configure, settings, media_url, field):
    settings.MEDIA_URL = media_url
    configure(BASE_URL=None)
    declare("order.saved", serializer=WithLinks)
    [warning] = [each for each in check_event_types() if "'order.saved'" in each.msg]
    assert (warning.id, f"'{field}'" in warning.msg) == ("django_webhooks.W034", True)


def test_events_20_ms_apart_have_different_times(webhooks, ping):
    subscribe(url="https://example.com/")
    for milliseconds in (100, 120):
        moment = datetime(2026, 4, 25, tzinfo=UTC) + timedelta(milliseconds=milliseconds)
        with time_machine.travel(moment, tick=False):
            ping.emit({"at": moment})
    bodies = [request.json() for request in webhooks.deliver()]
    assert len({body["timestamp"] for body in bodies}) == 2
    assert [body["data"]["at"][-8:] for body in bodies] == [".100000Z", ".120000Z"]


def test_muting_applies_to_the_changes_made_inside_it(db, bind_order, ping):
    bind_order("order.saved")
    with transaction.atomic():
        Order.objects.create(note="before")
        with muted():
            Order.objects.create(note="inside")
            assert ping.emit({"n": 1}).data == {"n": 1}
    assert emitted("note") == ["before"]


def test_muting_some_types_leaves_the_others(db, bind_order, ping):
    bind_order("order.saved")

    @muted("order.*")
    def import_order():
        Order.objects.create()
        ping.emit({})
        with muted(ping):
            ping.emit_many([{}])

    import_order()
    import_order()
    assert emitted_types() == ["test.ping"] * 2


def test_muting_reaches_no_other_thread_or_task(transactional_db, bind_order, ping):
    bind_order("order.saved")

    @muted()
    async def quiet():
        await asyncio.sleep(0)
        await ping.aemit({"note": "muted task"})

    async def both():
        await asyncio.gather(quiet(), ping.aemit({"note": "other task"}))

    async_to_sync(both)()
    with muted():
        together(lambda: Order.objects.create(note="other thread"))
    assert emitted("note") == ["other task", "other thread"]


def test_muting_something_that_is_no_type_is_an_error(ping):
    with pytest.raises(LookupError), muted("test.pign"):
        pass
    with pytest.raises(TypeError, match=r"@muted\(\)"):
        muted(lambda: None)
