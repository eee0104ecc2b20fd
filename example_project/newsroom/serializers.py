"""The `data` of each event."""

from typing import Any

from django.contrib.auth.models import User
from django.utils.translation import gettext_lazy as _
from rest_framework import serializers

from django_webhooks import ChangesField
from example_project.newsroom.models import Article, Dossier, Flag


class PublicId(serializers.CharField):
    """A primary key that says what it names, such as `art_42`."""

    def __init__(self, prefix: str, **options: Any) -> None:
        super().__init__(**options)
        self.prefix = prefix

    def to_representation(self, value: object) -> str:
        return f"{self.prefix}_{value}"


WORKSPACE = _("The workspace that it belongs to.")


class AuthorSerializer(serializers.Serializer[User]):
    id = PublicId("usr", help_text=_("The author's id."))
    name = serializers.SerializerMethodField(help_text=_("The name in the byline."))

    def get_name(self, user: User) -> str:
        return user.get_full_name() or user.get_username()


class ArticleSerializer(serializers.Serializer[Article]):
    article_id = PublicId("art", source="pk", help_text=_("The article's id."))
    workspace_id = PublicId("ws", help_text=WORKSPACE)
    title = serializers.CharField(help_text=_("The headline."))
    permalink = serializers.URLField(help_text=_("Its address on the site."))
    dossier_id = PublicId("dos", allow_null=True, help_text=_("Its evidence, if it has a dossier."))
    author = AuthorSerializer(help_text=_("Who wrote it."))


class UpdatedArticleSerializer(ArticleSerializer):
    changes = ChangesField()


class DossierSerializer(serializers.Serializer[Dossier]):
    dossier_id = PublicId("dos", source="pk", help_text=_("The dossier's id."))
    workspace_id = PublicId("ws", help_text=WORKSPACE)
    title = serializers.CharField(help_text=_("What was investigated."))


class FlagSerializer(serializers.Serializer[Flag]):
    article_id = PublicId("art", help_text=_("The article that makes the claim."))
    workspace_id = PublicId("ws", source="article.workspace_id", help_text=WORKSPACE)
    flag_id = PublicId("flg", source="pk", help_text=_("The flag's id."))
    claim = serializers.CharField(help_text=_("The claim that disagrees with the evidence."))
