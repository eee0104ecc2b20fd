"""django-taggit keeps all models' tags in one table, and sends `m2m_changed` by hand."""

import pytest
from django.db.models.signals import m2m_changed, post_delete, post_save
from rest_framework.serializers import SerializerMethodField

from tests.hosts.projects.common.models import Photo, Video
from tests.support.scenarios import folded, showing, values


class Tags(SerializerMethodField):
    def to_representation(self, instance):
        return sorted(instance.tags.names())


def a_photo_and_a_video():
    Photo.objects.create(name="Photo")
    Video.objects.create(name="Video")


def bind_tags(oracle, model):
    serializer = showing(model, "name", tags=Tags())
    oracle.bind("media.tagged", m2m_changed, model, serializer, sender=model.tags.through)


@pytest.mark.parametrize("bound", [Photo, Video])
def test_only_the_bound_model_emits(oracle, bound):
    def tag_each():
        Photo.objects.get().tags.add("Photo's")
        Video.objects.get().tags.add("Video's")

    bind_tags(oracle, bound)
    events = oracle.run(tag_each, given=a_photo_and_a_video)
    assert values(events, "name", "tags") == [(bound.__name__, [f"{bound.__name__}'s"])]


def test_removing_and_clearing_emit(oracle):
    def tag_and_clear():
        for model in (Photo, Video):
            tags = model.objects.get().tags
            tags.add("red", "round")
            tags.remove("round")
            tags.clear()

    bind_tags(oracle, Photo)
    events = oracle.run(tag_and_clear, given=a_photo_and_a_video)
    assert values(events, "tags") == folded(oracle, [["red", "round"], ["red"], []])
    assert set(values(events, "name")) == {"Photo"}


def test_setting_ends_with_the_new_tags(oracle):
    bind_tags(oracle, Photo)
    events = oracle.run(
        lambda: Photo.objects.get().tags.set(["blue"]),
        given=lambda: Photo.objects.create().tags.add("red"),
    )
    assert values(events, "tags")[-1] == ["blue"]


def test_a_deletion_shows_the_tags_and_is_last(oracle):
    def tag_and_delete():
        photo = Photo.objects.create()
        photo.tags.add("red")
        return photo.delete()

    bind_tags(oracle, Photo)
    oracle.bind("photo.saved", post_save, Photo, showing(Photo, tags=Tags()))
    oracle.bind("photo.deleted", post_delete, Photo, showing(Photo, tags=Tags()))
    last = oracle.run(tag_and_delete)[-1]
    assert (last.type, last.data["tags"]) == ("photo.deleted", ["red"])
