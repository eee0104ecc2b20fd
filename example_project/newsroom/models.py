"""A newsroom. Nothing here knows about webhooks: see webhooks.py."""

from django.conf import settings
from django.core.exceptions import ValidationError
from django.db import models
from django.utils.translation import gettext_lazy as _

from example_project.ownership import OwnedModel


class Workspace(models.Model):
    name = models.CharField(_("name"), max_length=100)
    site_url = models.URLField(_("site address"), default="https://news.example")
    members = models.ManyToManyField(
        settings.AUTH_USER_MODEL, blank=True, verbose_name=_("members")
    )

    class Meta:
        verbose_name = _("workspace")
        verbose_name_plural = _("workspaces")

    def __str__(self) -> str:
        return self.name


class Dossier(OwnedModel):
    """The evidence gathered for a story."""

    workspace = models.ForeignKey(Workspace, models.PROTECT, verbose_name=_("workspace"))
    title = models.CharField(_("title"), max_length=200)
    evidence = models.TextField(_("evidence"), blank=True)
    completed = models.BooleanField(_("completed"), default=False)

    owner_field = "workspace"

    class Meta:
        verbose_name = _("dossier")
        verbose_name_plural = _("dossiers")

    def __str__(self) -> str:
        return self.title


class Article(OwnedModel):
    workspace = models.ForeignKey(Workspace, models.PROTECT, verbose_name=_("workspace"))
    author = models.ForeignKey(settings.AUTH_USER_MODEL, models.PROTECT, verbose_name=_("author"))
    dossier = models.ForeignKey(
        Dossier, models.PROTECT, null=True, blank=True, verbose_name=_("dossier")
    )
    title = models.CharField(_("title"), max_length=200)
    body = models.TextField(_("text"), blank=True)
    published = models.BooleanField(_("published"), default=False)

    owner_field = "workspace"

    class Meta:
        verbose_name = _("article")
        verbose_name_plural = _("articles")

    def __str__(self) -> str:
        return self.title

    def clean(self) -> None:
        if self.dossier and self.dossier.workspace_id != self.workspace_id:
            raise ValidationError({"dossier": _("This dossier belongs to another workspace.")})

    @property
    def permalink(self) -> str:
        return f"{self.workspace.site_url.rstrip('/')}/articles/{self.pk}"


class Flag(OwnedModel):
    """A claim that disagrees with the evidence and waits for an editor's decision."""

    article = models.ForeignKey(Article, models.CASCADE, verbose_name=_("article"))
    claim = models.CharField(_("claim"), max_length=300)

    owner_field = "article"

    class Meta:
        verbose_name = _("flag")
        verbose_name_plural = _("flags")

    def __str__(self) -> str:
        return self.claim
