"""Random work on a bound model and on its unbound twin, and a receiver that mirrors the events."""

from contextlib import nullcontext, suppress
from random import Random

import pytest
from django.db import IntegrityError, connection, transaction
from django.db.models.signals import post_delete, post_save

from django_webhooks import watching
from django_webhooks.events.bindings.internals import in_transaction
from django_webhooks.models import Delivery
from tests.events.reading import deliveries
from tests.shop.models import Line, Order, TwinLine, TwinOrder

KEYS = range(1, 4)
STATUSES = ["new", "paid", "cancelled", "boom"]
COLUMNS = ("number", "status", "note")


class Undo(Exception):
    pass


def random_step(random, depth=0):
    kinds = ["save"] * 4 + ["save_some", "add_line", "drop_lines", "delete", "update", "watch"]
    kind = random.choice(kinds + (["atomic", "savepoint"] * (3 - depth) if depth < 3 else []))
    if kind in ("atomic", "savepoint"):
        steps = [random_step(random, depth + 1) for _ in range(random.randint(1, 5))]
        return kind, steps, random.random() < 0.3
    values = {
        "number": random.choice([None, None, None, "A"]),
        "status": random.choice(STATUSES),
        "note": random.choice(["", "x", "y", "ship", "drop"]),
    }
    return kind, random.choice(KEYS), values


def run(model, step, errors):
    kind, key, values = step
    if kind == "atomic" or (kind == "savepoint" and not in_transaction(connection)):
        with suppress(Undo), transaction.atomic():
            run_all(model, *step[1:], errors)
    elif kind == "savepoint":
        savepoint = connection.savepoint()
        try:
            run_all(model, *step[1:], errors)
        except Undo:
            connection.savepoint_rollback(savepoint)
    elif kind == "save":
        model(pk=key, **values).save()
    elif kind == "update":
        with watching(model.objects.filter(pk=key)):
            model.objects.filter(pk=key).update(status=values["status"])
    elif kind == "watch":
        with watching(model.objects.all()):
            model.objects.exclude(pk=key).update(note=values["note"])
            for inner in ("save_some", "delete" if values["number"] else "add_line"):
                run(model, (inner, key, values), errors)
            model.objects.update(status=values["status"])
    elif order := model.objects.filter(pk=key).first():
        if kind == "save_some":
            vars(order).update(values)
            order.save(update_fields=["note"])
        elif kind == "add_line":
            order.lines.create(name=values["note"])
        else:
            (order if kind == "delete" else order.lines.all()).delete()


def run_all(model, steps, undo, errors):
    for step in steps:
        attempt(model, step, errors)
    if undo:
        raise Undo


def attempt(model, step, errors):
    # An IntegrityError ends the block that it happens in, so that needs one of its own.
    may_conflict = step[0] == "save" and step[2]["number"] and connection.in_atomic_block
    try:
        with transaction.atomic() if may_conflict else nullcontext():
            run(model, step, errors)
    except (IntegrityError, ZeroDivisionError) as error:
        errors.append(type(error))


def connect_receivers(connect, order_model, line_model):
    @connect(post_save, order_model)
    def react(instance, update_fields, **kwargs):
        if update_fields:
            return
        if instance.status == "boom":
            raise ZeroDivisionError
        if instance.note == "ship" and instance.status == "paid":
            instance.status = "shipped"
            instance.save()
        elif instance.note == "drop":
            instance.delete()

    def touch_order(instance, **kwargs):
        order_model.objects.get(pk=instance.order_id).save(update_fields=["note"])

    connect(post_save, line_model)(touch_order)
    connect(post_delete, line_model)(touch_order)


def state_of(model):
    return {
        order.pk: ([getattr(order, c) for c in COLUMNS], sorted(map(str, order.lines.all())))
        for order in model.objects.prefetch_related("lines")
    }


@pytest.mark.parametrize("seed", range(3))
def test_a_mirror_fed_by_the_events_holds_what_the_database_holds(
    either_mode, bind_order, connect, seed
):
    connect_receivers(connect, Order, Line)
    connect_receivers(connect, TwinOrder, TwinLine)
    bind_order("order.saved")
    bind_order("order.paid", "paid")
    bind_order("order.noted", fields=["note", "number"], when=lambda instance, **_: instance.note)
    bind_order("order.deleted", signal=post_delete)
    random, mirror, seen = Random(seed), {}, set()

    for _ in range(50):
        step, errors, twin_errors = random_step(random), [], []
        attempt(Order, step, errors)
        attempt(TwinOrder, step, twin_errors)

        for event in (delivery.event for delivery in deliveries()):
            data = event.data
            seen.add(event.type)
            assert event.type != "order.paid" or data["status"] == "paid"
            if event.type == "order.deleted":
                mirror.pop(data["id"])
            else:
                mirror[data["id"]] = [data[column] for column in COLUMNS], sorted(data["lines"])
        Delivery.objects.all().delete()
        assert errors == twin_errors, step
        assert mirror == state_of(Order) == state_of(TwinOrder), step
    assert len(seen) == 4
