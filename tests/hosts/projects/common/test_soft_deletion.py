"""Four packages that keep a deleted row, and each send other signals for it.

django-soft-delete (Folder) sends `pre_delete` alone, with `using=None`. django-softdelete (Album)
sends both signals, outside any transaction. django-safedelete (Team) and django-model-utils
(Ticket) only save.
"""

import pytest
from django.db.models.signals import post_delete, post_save
from rest_framework.serializers import BooleanField
from safedelete import HARD_DELETE

from tests.hosts.projects.common.models import Album, Folder, Player, Sheet, Team, Ticket, Track
from tests.support.scenarios import showing, types, values

FolderSerializer = showing(Folder, "name", "sheets", is_deleted=BooleanField())


def a_folder():
    Sheet.objects.create(folder=Folder.objects.create(name="Taxes"))


def an_album():
    Track.objects.create(album=Album.objects.create(name="Live"))


def a_team():
    Player.objects.create(team=Team.objects.create(name="Reds"))


@pytest.mark.parametrize("using", [None, "default"])
def test_soft_delete_emits_for_deleting_and_for_restoring(oracle, using):
    def delete_and_restore():
        counts = Folder.objects.get().delete(using=using)
        Folder.deleted_objects.get().restore()
        return counts

    oracle.bind("folder.moved", post_save, Folder, FolderSerializer, fields=["deleted_at"])
    events = oracle.run(delete_and_restore, given=a_folder)
    assert values(events, "is_deleted") == [True, False]


def test_soft_delete_is_a_save_and_no_deletion(oracle):
    oracle.bind("folder.saved", post_save, Folder, FolderSerializer)
    oracle.bind("folder.deleted", post_delete, Folder, FolderSerializer)
    events = oracle.run(lambda: Folder.objects.all().delete(), given=a_folder)
    assert types(events) == ["folder.saved"]


def test_soft_delete_then_hard_delete_shows_the_row_as_it_last_stood(oracle):
    def delete_twice():
        folder = Folder.objects.get()
        folder.delete()
        return folder.hard_delete()

    oracle.bind("folder.deleted", post_delete, Folder, FolderSerializer)
    events = oracle.run(delete_twice, given=a_folder)
    assert values(events, "is_deleted") == [True]


def test_softdelete_emits_a_deletion_for_the_row_and_its_children(oracle):
    oracle.bind("album.deleted", post_delete, Album, showing(Album, "name"))
    oracle.bind("track.deleted", post_delete, Track, showing(Track, "album"))
    events = oracle.run(lambda: Album.objects.get().delete(), given=an_album)
    assert sorted(types(events)) == ["album.deleted", "track.deleted"]


def test_softdelete_ends_with_the_deletion_though_it_saves(oracle):
    oracle.bind("album.saved", post_save, Album, showing(Album, deleted=BooleanField()))
    oracle.bind("album.deleted", post_delete, Album, showing(Album, "name"))
    events = oracle.run(lambda: Album.objects.get().delete(), given=an_album)
    assert types(events)[-1] == "album.deleted"


def test_softdelete_ends_with_a_save_once_undeleted(oracle):
    def delete_and_undelete():
        album = Album.objects.get()
        album.delete()
        album.undelete()

    oracle.bind("album.saved", post_save, Album, showing(Album, deleted=BooleanField()))
    oracle.bind("album.deleted", post_delete, Album, showing(Album, "name"))
    last = oracle.run(delete_and_undelete, given=an_album)[-1]
    assert (last.type, last.data) == ("album.saved", {"id": 1, "deleted": False})


def test_safedelete_emits_for_a_cascade_and_for_its_undoing(oracle):
    def delete_and_undelete():
        team = Team.objects.get()
        return team.delete(), team.undelete()

    serializer = showing(Player, "deleted_by_cascade")
    oracle.bind("player.moved", post_save, Player, serializer, fields=["deleted"])
    events = oracle.run(delete_and_undelete, given=a_team)
    assert values(events, "deleted_by_cascade") == [True, False]


def test_safedelete_emits_the_deletion_of_a_hidden_row(oracle):
    def delete_twice():
        Team.objects.get().delete()
        return Team.deleted_objects.get().delete(force_policy=HARD_DELETE)

    oracle.bind("team.deleted", post_delete, Team, showing(Team, "name"))
    assert values(oracle.run(delete_twice, given=a_team), "name") == ["Reds"]


def test_model_utils_emits_a_row_that_its_manager_hides(oracle):
    oracle.bind("ticket.saved", post_save, Ticket, showing(Ticket, "is_removed", "modified"))
    events = oracle.run(
        lambda: Ticket.available_objects.get().delete(), given=Ticket.available_objects.create
    )
    assert values(events, "is_removed") == [True]
