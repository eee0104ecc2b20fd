"""The `data` of each event."""

from typing import Any

from django.contrib.auth.models import User
from rest_framework import serializers

from example_project.newsroom.models import Article, Dossier, Flag


class PublicId(serializers.CharField):
    """A primary key that says what it names, such as `art_42`."""

    def __init__(self, prefix: str, **options: Any) -> None:
        super().__init__(**options)
        self.prefix = prefix

    def to_representation(self, value: object) -> str:
        return f"{self.prefix}_{value}"


class AuthorSerializer(serializers.Serializer[User]):
    id = PublicId("usr")
    name = serializers.SerializerMethodField()

    def get_name(self, user: User) -> str:
        return user.get_full_name() or user.get_username()


class ArticleSerializer(serializers.Serializer[Article]):
    article_id = PublicId("art", source="pk")
    workspace_id = PublicId("ws")
    title = serializers.CharField()
    permalink = serializers.URLField()
    dossier_id = PublicId("dos", allow_null=True)
    author = AuthorSerializer()


class DossierSerializer(serializers.Serializer[Dossier]):
    dossier_id = PublicId("dos", source="pk")
    workspace_id = PublicId("ws")
    title = serializers.CharField()


class FlagSerializer(serializers.Serializer[Flag]):
    article_id = PublicId("art")
    workspace_id = PublicId("ws", source="article.workspace_id")
    flag_id = PublicId("flg", source="pk")
    claim = serializers.CharField()
