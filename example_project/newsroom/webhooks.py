"""Typedit's five events. Each goes to the subscriptions of its own workspace.

They name no profile, so every profile that takes any data carries them.
"""

from functools import partial

from django.db.models.signals import post_delete, post_save
from django.utils.translation import gettext_lazy as _

from django_webhooks import EventType
from example_project.newsroom.models import Article, Dossier, Flag
from example_project.newsroom.serializers import (
    ArticleSerializer,
    DossierSerializer,
    FlagSerializer,
    UpdatedArticleSerializer,
)

ARTICLE = {
    "article_id": "art_42",
    "workspace_id": "ws_1",
    "title": "Feira do bairro volta à praça",
    "permalink": "https://news.example/articles/42",
    "dossier_id": "dos_7",
    "author": {"id": "usr_3", "name": "Editor"},
}

# The subject is what the panel shows in its lists, and what people search for.
article_event = partial(
    EventType, serializer=ArticleSerializer, tenant="workspace", subject="title", example=ARTICLE
)

article_published = article_event("article.published", _("Article published"))
article_published.emit_on(
    post_save,
    sender=Article,
    fields=["published"],
    when=lambda instance, **kwargs: instance.published,
)

article_updated = article_event(
    "article.updated",
    _("Published article changed"),
    serializer=UpdatedArticleSerializer,
    example={**ARTICLE, "changes": {"title": {"old": "Feira volta", "new": ARTICLE["title"]}}},
)
article_updated.emit_on(
    post_save,
    sender=Article,
    fields=["published", "title", "body", "author", "dossier"],
    when=lambda instance, previous, **kwargs: previous["published"] and instance.published,
)

article_unpublished = article_event("article.unpublished", _("Article unpublished"))
article_unpublished.emit_on(
    post_save,
    sender=Article,
    fields=["published"],
    when=lambda instance, previous, **kwargs: previous["published"] and not instance.published,
)
article_unpublished.emit_on(
    post_delete, sender=Article, when=lambda instance, **kwargs: instance.published
)

dossier_completed = EventType(
    "dossier.completed",
    _("Dossier completed"),
    serializer=DossierSerializer,
    tenant="workspace",
    subject="title",
    example={"dossier_id": "dos_7", "workspace_id": "ws_1", "title": "Licença da feira"},
)
dossier_completed.emit_on(
    post_save,
    sender=Dossier,
    fields=["completed"],
    when=lambda instance, **kwargs: instance.completed,
)

editorial_flagged = EventType(
    "editorial.flagged",
    _("Claim flagged for a decision"),
    serializer=FlagSerializer,
    tenant="article.workspace",
    subject="article.title",
    about="article",
    example={
        "article_id": "art_42",
        "workspace_id": "ws_1",
        "flag_id": "flg_5",
        "claim": "A feira tem 80 barracas.",
    },
)
editorial_flagged.emit_on(post_save, sender=Flag, when=lambda created, **kwargs: created)
