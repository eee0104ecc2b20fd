from typing import Any

from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from django_webhooks.admin import DeliveriesLinkMixin
from example_project.newsroom.models import Article, Dossier, Flag, Workspace
from example_project.scoping import MembersOnlyAdmin


@admin.register(Workspace)
class WorkspaceAdmin(MembersOnlyAdmin):
    list_display = ["name", "site_url"]


@admin.register(Article)
class ArticleAdmin(DeliveriesLinkMixin, MembersOnlyAdmin):
    members_path = "workspace__members"
    list_display = ["title", "workspace", "author", "published"]
    list_filter = ["published"]
    fields = ["workspace", "title", "body", "dossier", "published", "webhook_deliveries"]
    readonly_fields = ["webhook_deliveries"]
    actions = ["publish", "unpublish"]

    def save_model(self, request: HttpRequest, obj: Any, form: Any, change: bool) -> None:
        if not change:
            obj.author = request.user
        super().save_model(request, obj, form, change)

    @admin.action(description=_("Publish"), permissions=["change"])
    def publish(self, request: HttpRequest, articles: QuerySet[Article]) -> None:
        self._set_published(request, articles, published=True)

    @admin.action(description=_("Unpublish"), permissions=["change"])
    def unpublish(self, request: HttpRequest, articles: QuerySet[Article]) -> None:
        self._set_published(request, articles, published=False)

    def _set_published(
        self, request: HttpRequest, articles: QuerySet[Article], *, published: bool
    ) -> None:
        # One by one: QuerySet.update() sends no signal, and so would emit nothing.
        for article in articles:
            article.published = published
            article.save(update_fields=["published"])
        self.message_user(request, _("Done. The events are under Integrations."))


@admin.register(Dossier)
class DossierAdmin(MembersOnlyAdmin):
    members_path = "workspace__members"
    list_display = ["title", "workspace", "completed"]


@admin.register(Flag)
class FlagAdmin(MembersOnlyAdmin):
    members_path = "article__workspace__members"
    list_display = ["claim", "article"]
