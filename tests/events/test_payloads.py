"""An event shows what the database holds."""

from datetime import UTC, date, datetime
from decimal import Decimal

import pytest
from django.contrib import admin
from django.db import connection, transaction
from django.db.models.signals import post_delete
from django.http import HttpResponse
from django.test.utils import CaptureQueriesContext
from rest_framework import serializers

from django_webhooks import InvalidEventData
from django_webhooks.models import Delivery
from tests.events.reading import deliveries, emitted, emitted_types, history
from tests.shop.models import Line, Order, Store, Voucher

pytestmark = pytest.mark.usefixtures("either_mode")


def save(order, **values):
    vars(order).update(values)
    order.save()


def reads_of(table, queries):
    return [q["sql"] for q in queries if q["sql"].startswith("SELECT") and table in q["sql"]]


@pytest.mark.parametrize("options", [{}, {"status": "paid"}])
@pytest.mark.parametrize("savepoint", [True, False])
def test_children_saved_after_their_parent_are_in_its_event(bind_order, options, savepoint):
    bind_order("order.paid", **options)
    with transaction.atomic(savepoint=savepoint):
        order = Order.objects.create(status="paid")
        order.lines.create(name="tea")
        Line.objects.bulk_create([Line(order=order, name="cake")])
    assert [sorted(lines) for lines in emitted("lines")] == [["cake", "tea"]]


def test_an_admin_form_with_inlines_emits_the_order_with_its_lines(bind_order, rf, admin_user):
    class LineInline(admin.TabularInline):
        model = Line

    class OrderAdmin(admin.ModelAdmin):
        fields, inlines = ["status"], [LineInline]

        def response_add(self, request, obj):
            return HttpResponse("added")

    bind_order("order.created", when=lambda created, **_: created)
    form = {"status": "new", "lines-TOTAL_FORMS": 2, "lines-INITIAL_FORMS": 0}
    request = rf.post("/", {**form, "lines-0-name": "tea", "lines-1-name": "cake"})
    request.user, request._dont_enforce_csrf_checks = admin_user, True
    assert OrderAdmin(Order, admin.site).add_view(request).content == b"added"
    assert [sorted(lines) for lines in emitted("lines")] == [["cake", "tea"]]


def test_the_callers_caches_and_unsaved_changes_stay_out(bind_order):
    Order.objects.create()
    order = Order.objects.prefetch_related("lines").get()
    Line.objects.create(order_id=order.pk, name="tea")
    bind_order("order.saved")
    with transaction.atomic():
        order.save()
        order.note = "never saved"
    assert (emitted("lines"), emitted("note")) == ([["tea"]], [""])


def test_paid_then_cancelled_gives_the_events_that_autocommit_would(bind_order):
    order = Order.objects.create()
    bind_order("order.paid", "paid")
    bind_order("order.cancelled", "cancelled")
    with transaction.atomic():
        save(order, status="paid")
        save(order, note="by card")
        order.lines.create(name="tea")
        save(order, status="cancelled", note="refunded")
        order.lines.all().delete()
    assert history() == [("order.paid", "paid"), ("order.cancelled", "cancelled")]
    assert (emitted("note"), emitted("lines")) == (["by card", "refunded"], [["tea"], []])


def test_an_event_keeps_its_values_when_they_change_without_a_signal(bind_order):
    bind_order("order.paid", "paid")
    with transaction.atomic():
        Order.objects.create(status="paid")
        Order.objects.update(status="cancelled", note="refunded")
    assert (history(), emitted("note")) == ([("order.paid", "paid")], [""])


def test_an_update_of_other_columns_shows_in_the_event(bind_order):
    bind_order("order.paid", "paid")
    with transaction.atomic():
        Order.objects.create(status="paid")
        Order.objects.update(note="later")
    assert emitted("note") == ["later"]


def test_a_folded_event_never_comes_before_an_older_state(bind_order):
    order = Order.objects.create()
    bind_order("order.saved")
    bind_order("order.paid", "paid")
    with transaction.atomic():
        save(order, status="paid")
        save(order, status="new")
    assert history() == [("order.paid", "paid"), ("order.saved", "new")]


def test_an_event_emitted_by_hand_keeps_its_place_among_the_bound_ones(bind_order, ping):
    bind_order("order.saved")
    with transaction.atomic():
        Order.objects.create()
        event = ping.emit({}, idempotency_key="k")
        assert ping.emit({}, idempotency_key="k") == event
        Order.objects.create()
    assert emitted_types() == ["order.saved", "test.ping", "order.saved"]
    assert [d.event.type for d in Delivery.objects.order_by("event")] == emitted_types()


@pytest.mark.filterwarnings("ignore:.*savepoint")
def test_a_change_undone_by_a_manual_savepoint_fires_again(bind_order):
    order = Order.objects.create()
    bind_order("order.paid", "paid")
    with transaction.atomic():
        savepoint = transaction.savepoint()
        save(order, status="paid", note="undone")
        transaction.savepoint_rollback(savepoint)
        save(order, note="kept")
    assert emitted("note") == ["kept"]


def test_a_deletion_is_the_last_event_though_the_lines_save_their_order(bind_order, connect):
    order = Order.objects.create()
    order.lines.create(name="tea")
    bind_order("order.updated")
    bind_order("order.deleted", signal=post_delete)
    connect(post_delete, Line)(lambda instance, **_: instance.order.save())
    with transaction.atomic():
        order.save()
        order.delete()
    assert history("lines") == [("order.updated", ["tea"]), ("order.deleted", ["tea"])]


def test_a_row_deleted_through_two_instances_emits_once(bind_order):
    first, second = Order.objects.create(), Order.objects.get()
    bind_order("order.deleted", signal=post_delete)
    first.note = "never saved"
    first.delete()
    second.delete()
    assert emitted("note") == [""]


@pytest.mark.filterwarnings("ignore:DateTimeField")
@pytest.mark.parametrize(
    "due", [datetime(2027, 1, 5, 15, tzinfo=UTC), "2027-1-5", date(2027, 1, 5)]
)
def test_loosely_typed_values_are_sent_as_stored(bind_order, due):
    courier = Store.objects.create()
    bind_order("order.saved", fields=["due", "courier"])
    order = Order.objects.create(due=due, courier_id=str(courier.pk))
    order.save()
    assert (emitted("due"), emitted("courier")) == (["2027-01-05"], [courier.pk])


def test_a_protected_state_field_can_be_saved(bind_order):
    order = Order.objects.create()
    bind_order("order.sent", fields=["state"])
    order.send()
    order.save(update_fields=["state"])
    assert emitted("state") == ["sent"]


def test_a_wide_decimal_can_be_saved(bind_order):
    bind_order("order.saved", fields=["amount"])
    Order.objects.create(amount=Decimal("12345678901.5")).save()
    assert list(map(Decimal, emitted("amount"))) == [Decimal("12345678901.5")]


def test_an_empty_file_and_json_with_tuples_do_not_count_as_changed(bind_order):
    order = Order.objects.create(invoice=None, extra={"size": (1, 2), "rush": 1})
    bind_order("order.changed", fields=["invoice", "extra"])
    save(order, invoice=None, extra={"rush": 1, "size": (1, 2)})
    assert emitted_types() == []
    save(order, extra={"rush": True, "size": (1, 2)})
    assert emitted_types() == ["order.changed"]


def test_an_insert_whose_key_the_database_makes_looks_for_no_previous_row(bind_order):
    class VoucherSerializer(serializers.Serializer):
        code = serializers.CharField()

    declared = {"serializer": VoucherSerializer}
    bind_order("voucher.saved", sender=Voucher, fields=["value"], declared=declared)
    with CaptureQueriesContext(connection) as queries:
        Voucher().save()
    touching = [query["sql"].split()[0] for query in queries if "shop_voucher" in query["sql"]]
    assert (touching[0], emitted("code")) == ("INSERT", ["first"])


def test_rolled_back_rows_and_alternating_states_cost_the_same_for_each_save(bind_order):
    order = Order.objects.create()
    bind_order("order.paid", "paid")
    bind_order("order.new", "new")

    def count_queries(saves):
        with CaptureQueriesContext(connection) as queries, transaction.atomic():
            for n in range(saves):
                save(order, status="new" if n % 2 else "paid")
                with transaction.atomic():
                    Order.objects.create(status="paid")
                    transaction.set_rollback(n % 2)
        return len(queries)

    assert count_queries(60) <= 3 * count_queries(20)
    assert len(emitted_types()) == 80 + 40


def test_an_invalid_event_undoes_its_whole_transaction(bind_order):
    bind_order("order.saved", declared={"tenant": "courier"})
    with pytest.raises(InvalidEventData, match="tenant"), transaction.atomic():  # noqa: PT012
        Store.objects.create()
        Order.objects.create()
    assert not Store.objects.exists()
    assert not Order.objects.exists()


def test_when_sees_the_stored_row_with_the_callers_marks(bind_order):
    bind_order("order.saved", when=lambda instance, **_: not hasattr(instance, "imported"))
    order = Order(note="imported")
    order.imported = True
    order.save()
    Order.objects.create(note="typed")
    assert emitted("note") == ["typed"]


def test_a_serializer_that_saves_its_own_object_is_stopped(bind_order):
    class Saving(serializers.Serializer):
        def to_representation(self, instance):
            instance.save()
            return {}

    bind_order("order.saved", declared={"serializer": Saving})
    with pytest.raises(RecursionError, match="keeps saving"):
        Order.objects.create()
    assert not Order.objects.exists()


def test_a_file_column_that_was_null_does_not_count_as_changed(bind_order):
    Order.objects.create()
    Order.objects.update(invoice=None)  # as in every row, after the column is added
    bind_order("order.invoiced", fields=["invoice"])
    Order.objects.get().save()
    assert emitted_types() == []


def test_a_transaction_may_delete_what_an_events_kept_values_refer_to(bind_order):
    order, courier = Order.objects.create(), Store.objects.create(name="Van")
    bind_order("order.assigned", fields=["courier"], declared={"subject": "courier.name"})
    with transaction.atomic():
        save(order, courier_id=courier.pk)
        courier.delete()
    assert [delivery.event.subject for delivery in deliveries()] == ["Van", None]


def test_a_transaction_may_save_a_child_and_then_delete_its_parent(bind_order):
    class LineSerializer(serializers.Serializer):
        name = serializers.CharField()

    order = Order.objects.create()
    declared = {"serializer": LineSerializer, "subject": "order.number"}
    bind_order("line.named", sender=Line, fields=["name"], declared=declared)
    with transaction.atomic():
        order.lines.create(name="tea")
        order.delete()
    assert not Order.objects.exists()
    assert emitted() == ["tea"]
