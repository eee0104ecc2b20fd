"""Binding a model changes nothing else for the host."""

from threading import Event as Flag

import pytest
from django.apps import apps
from django.core.management import call_command
from django.db import IntegrityError, connection, transaction
from django.db.backends.signals import connection_created
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import F
from django.db.models.signals import post_delete, post_migrate, post_save, pre_delete, pre_save
from rest_framework import serializers

from django_webhooks.models import Event, HeldEvent
from tests.events.reading import emitted, emitted_types, history
from tests.shop.models import Bundle, Line, Order, Product, Tag, Voucher
from tests.support.threads import needs_row_locks, together, until_someone_waits_for_a_lock


class Named(serializers.Serializer):
    name = serializers.CharField()


def test_each_manual_commit_makes_its_own_event(transactional_db, bind_order):
    order = Order.objects.create()
    bind_order("order.saved")
    transaction.set_autocommit(False)
    try:
        for order.note in ("one", "two", "three", "undone"):
            order.save()
            transaction.rollback() if order.note == "undone" else transaction.commit()
    finally:
        transaction.set_autocommit(True)
    assert emitted("note") == ["one", "two", "three"]


def test_a_lost_connection_takes_its_events_with_it(transactional_db, bind_order):
    order = Order.objects.create()
    bind_order("order.saved")
    with transaction.atomic():
        order.save()
        connection.close()
    with transaction.atomic():
        Line.objects.create(order=order)
    assert emitted_types() == []


def test_a_receiver_that_moves_the_status_on_gives_both_events(either_mode, bind_order, connect):
    @connect(post_save, Order)
    def ship(instance, **kwargs):
        if instance.status == "paid":
            instance.status = "shipped"
            instance.save()

    bind_order("order.paid", "paid")
    bind_order("order.shipped", "shipped")
    Order.objects.create(status="paid")
    with transaction.atomic():
        Order.objects.create(status="paid")
    assert history() == [("order.paid", "paid"), ("order.shipped", "shipped")] * 2


def test_a_receiver_that_numbers_a_new_row_completes_its_event(either_mode, bind_order, connect):
    @connect(post_save, Order)
    def number(instance, created, **kwargs):
        if created:
            instance.number = "A1"
            instance.save(update_fields=["number"])

    bind_order("order.updated", when=lambda created, **_: not created)
    bind_order("order.created", when=lambda created, **_: created)
    Order.objects.create()
    assert history("number") == [("order.created", "A1"), ("order.updated", "A1")]


@pytest.mark.parametrize("signal", [pre_save, post_save])
def test_a_receiver_may_catch_an_integrity_error(transactional_db, bind_order, connect, signal):
    taken = Product.objects.create()

    @connect(signal, Order)
    def try_to_insert(**kwargs):
        with pytest.raises(IntegrityError):
            Product.objects.create(pk=taken.pk)

    bind_order("order.saved", fields=["status"])
    assert Order.objects.create() == Order.objects.get()
    assert emitted_types() == ["order.saved"]


@pytest.mark.parametrize("subject", [None, "order.number"])
def test_a_dangling_foreign_key_fails_as_it_does_unbound(transactional_db, bind_order, subject):
    bind_order("line.saved", sender=Line, declared={"serializer": Named, "subject": subject})
    line = Line(order_id=404)
    with pytest.raises(IntegrityError):
        line.save()
    assert line.pk is None


@pytest.mark.parametrize("model", [Product, Bundle])
def test_receivers_run_after_the_row_is_committed_with_its_event_held_back(
    transactional_db, bind_order, connect, model
):
    seen = []

    @connect(post_save, model)
    def queue_task(instance, **kwargs):
        saved = model.objects.filter(pk=instance.pk)
        seen.extend(together(saved.exists, HeldEvent.objects.count, Event.objects.count))

    bind_order("product.saved", sender=Product, declared={"serializer": Named})
    model.objects.create()
    assert seen == [True, 1, 0]
    assert (HeldEvent.objects.count(), Event.objects.count()) == (0, 1)


def test_a_receivers_error_leaves_the_row_saved_with_its_event(either_mode, bind_order, connect):
    connect(post_save, Order)(lambda **_: 1 / 0)
    bind_order("order.saved")
    with pytest.raises(ZeroDivisionError):
        Order.objects.create()
    assert (Order.objects.count(), emitted_types()) == (1, ["order.saved"])


@needs_row_locks
def test_a_receiver_that_updates_the_parent_holds_no_lock_on_the_child(
    transactional_db, bind_order, connect
):
    line = Order.objects.create().lines.create()
    parent_locked, child_saved = Flag(), Flag()

    @connect(post_save, Line)
    def count(instance, **kwargs):
        child_saved.set()
        Order.objects.update(amount=F("amount") + 1)

    def parent_then_child():
        with transaction.atomic():
            Order.objects.select_for_update().get()
            parent_locked.set()
            assert child_saved.wait(10)
            Line.objects.update(partner="other")

    bind_order("line.saved", sender=Line, fields=["name"], declared={"serializer": Named})
    line.name = "tea"
    together(parent_then_child, lambda: parent_locked.wait(10) and line.save())
    assert (Order.objects.get().amount, emitted()) == (1, ["tea"])


@needs_row_locks
def test_a_multi_table_child_locks_its_tables_in_djangos_order(transactional_db, bind_order):
    bundle, parent_locked = Bundle.objects.create(), Flag()
    bind_order("saved", sender=Bundle, fields=["pieces", "name"], declared={"serializer": Named})

    def parent_then_child():
        with transaction.atomic():
            Product.objects.select_for_update().get()
            parent_locked.set()
            until_someone_waits_for_a_lock()
            Bundle.objects.update(pieces=7)

    bundle.name = "box"
    together(parent_then_child, lambda: parent_locked.wait(10) and bundle.save())
    assert emitted() == ["box"]


@needs_row_locks
def test_a_deletion_that_waits_for_a_save_comes_after_it(transactional_db, bind_order):
    stale, locked = Order.objects.create(), Flag()
    bind_order("order.updated")
    bind_order("order.deleted", signal=post_delete)

    def lock_and_save():
        with transaction.atomic():
            order = Order.objects.select_for_update().get()
            locked.set()
            until_someone_waits_for_a_lock()
            order.status = "paid"
            order.save()

    together(lock_and_save, lambda: locked.wait(10) and stale.delete())
    assert history() == [("order.updated", "paid"), ("order.deleted", "paid")]


def test_concurrent_deletions_of_one_row_emit_once(transactional_db, bind_order):
    Order.objects.create()
    bind_order("order.deleted", signal=post_delete)
    together(*[Order.objects.get().delete for _ in range(3)])
    assert emitted_types() == ["order.deleted"]


def test_a_model_without_children_is_still_deleted_in_one_statement(
    db, bind_order, django_assert_num_queries
):
    bind_order("voucher.saved", sender=Voucher)
    with django_assert_num_queries(1):
        Voucher.objects.all().delete()


def test_a_model_in_another_database_emits_after_its_own_commit(db, bind_order, other_database):
    bind_order("tag.saved", sender=Tag, declared={"serializer": Named})
    tags = Tag.objects.using(other_database)
    tags.create(name="alone")
    for undone in (True, False):
        with transaction.atomic(other_database):
            tags.create(name="first")
            tags.update(name=f"undone: {undone}")
            assert emitted() == ["alone"]
            transaction.set_rollback(undone, other_database)
    assert emitted() == ["alone", "undone: False"]


@needs_row_locks
def test_a_test_sees_the_event_of_another_database_while_ours_is_in_a_block(
    db, bind_order, other_database
):
    bind_order("tag.saved", sender=Tag, declared={"serializer": Named})
    with transaction.atomic():
        Tag.objects.using(other_database).create(name="seen")
    assert emitted() == ["seen"]


@needs_row_locks
def test_rows_that_their_own_deletion_changes_share_one_second_connection(
    transactional_db, bind_order, connect
):
    Order.objects.bulk_create(Order(note="before") for _ in range(3))
    bind_order("order.deleted", signal=post_delete)
    opened = []
    connect(connection_created, None)(lambda connection, **_: opened.append(connection))

    @connect(pre_delete, Order)
    def mark(instance, **kwargs):
        Order.objects.filter(pk=instance.pk).update(note="going")

    Order.objects.all().delete()
    assert (emitted("note"), len(opened)) == (["before"] * 3, 1)


def test_a_post_migrate_receiver_may_save_before_our_tables_exist(
    transactional_db, bind_order, connect
):
    bind_order("order.saved")
    connect(post_save, Order)(lambda **_: None)
    shop = apps.get_app_config("shop")
    connect(post_migrate, shop)(lambda **_: Order.objects.create(note="seeded"))
    call_command("migrate", "sessions", verbosity=0)
    assert emitted("note") == ["seeded"]
    records = MigrationRecorder(connection).migration_qs.filter(app="django_webhooks")
    newest = records.latest("name")
    newest.delete()
    connection.cursor().execute("ALTER TABLE django_webhooks_heldevent RENAME TO absent")
    try:
        call_command("migrate", "sessions", verbosity=0)
    finally:
        connection.cursor().execute("ALTER TABLE absent RENAME TO django_webhooks_heldevent")
        newest.save()
    assert (Order.objects.count(), emitted("note")) == (2, ["seeded"])
