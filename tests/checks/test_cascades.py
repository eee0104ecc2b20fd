"""Django 6.1's `DB_CASCADE` deletes rows without a signal."""

from types import SimpleNamespace

import django
import pytest
from django.core.checks import run_checks
from django.db import connection, models
from django.db.models.signals import post_delete, post_save, pre_delete
from django.test.utils import isolate_apps
from rest_framework import serializers

import django_webhooks
from django_webhooks.testing import Sandbox
from tests.shop.models import Line

needs_db_cascade = pytest.mark.skipif(django.VERSION < (6, 1), reason="New in Django 6.1.")


class Identified(serializers.Serializer):
    id = serializers.IntegerField()


@pytest.fixture
def library():
    """Models that no other test sees."""
    with isolate_apps("tests.shop"):

        class Base(models.Model):
            class Meta:
                abstract = True
                app_label = "shop"

        class Room(Base):
            pass

        class Shelf(Base):
            room = models.ForeignKey(Room, models.DB_CASCADE)

        class Book(Base):
            shelf = models.ForeignKey(Shelf, models.DB_CASCADE)

        class Reply(Base):
            to = models.ForeignKey("self", models.DB_CASCADE, null=True)

        class Lamp(Base):
            room = models.ForeignKey(Room, models.DB_SET_NULL, null=True)

        yield SimpleNamespace(Base=Base, Room=Room, Shelf=Shelf, Book=Book, Reply=Reply, Lamp=Lamp)


@pytest.fixture
def warnings_for(declare):
    def warnings_for(signal, sender):
        declare("thing.changed", serializer=Identified).emit_on(signal, sender=sender)
        found = run_checks(tags=["webhooks"], databases=[])
        return [each for each in found if each.id.endswith("W035")]

    return warnings_for


def test_a_cascade_in_python_earns_no_warning(warnings_for):
    assert warnings_for(post_delete, Line) == []


@needs_db_cascade
@pytest.mark.parametrize("signal", [pre_delete, post_delete])
@pytest.mark.parametrize(
    ("name", "causes"),
    [("Shelf", "shop.Room"), ("Book", "shop.Room or shop.Shelf"), ("Reply", "shop.Reply")],
)
def test_it_names_every_deletion_that_skips_the_event(library, warnings_for, signal, name, causes):
    [warning] = warnings_for(signal, getattr(library, name))
    assert warning.obj is getattr(library, name)
    assert f"a row of {causes} deletes" in warning.msg
    assert "watching" in warning.hint


@needs_db_cascade
def test_it_follows_a_binding_to_the_senders_subclasses(library, warnings_for):
    assert any("shop.Shelf" in each.msg for each in warnings_for(post_delete, library.Base))


@needs_db_cascade
@pytest.mark.parametrize(
    ("signal", "name"), [(post_delete, "Room"), (post_delete, "Lamp"), (post_save, "Book")]
)
def test_it_is_silent_where_no_deletion_is_skipped(library, warnings_for, signal, name):
    assert warnings_for(signal, getattr(library, name)) == []


@needs_db_cascade
def test_its_advice_brings_the_event_back(transactional_db, library, warnings_for, request):
    def drop_tables():
        with connection.schema_editor() as editor:
            for model in reversed(tables):
                editor.delete_model(model)

    def a_room_with_a_book(book_id):
        shelf = library.Shelf.objects.create(room=library.Room.objects.create())
        library.Book.objects.create(pk=book_id, shelf=shelf)
        return shelf.room

    tables = [library.Room, library.Shelf, library.Book]
    with connection.schema_editor() as editor:
        for model in tables:
            editor.create_model(model)
    request.addfinalizer(drop_tables)
    assert warnings_for(post_delete, library.Book)

    with Sandbox() as sandbox:
        a_room_with_a_book(1).delete()
        room = a_room_with_a_book(2)
        with django_webhooks.watching(library.Book.objects.filter(shelf__room=room)):
            room.delete()
        assert [event.data for event in sandbox.emitted()] == [{"id": 2}]
