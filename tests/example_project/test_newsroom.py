"""Written with `TestCase`; the restaurant's tests show the same under pytest."""

from django.contrib.auth.models import User
from django.test import TestCase

from django_webhooks import subscribe
from django_webhooks.models import Delivery
from django_webhooks.profiles import Typedit
from django_webhooks.testing import Sandbox
from example_project.newsroom.models import Article, Dossier, Flag, Workspace


class NewsroomTests(TestCase):
    def setUp(self):
        self.webhooks = self.enterContext(Sandbox())
        self.workspace = Workspace.objects.create(name="Daily")
        self.editor = User.objects.create(username="editor")
        self.dossier = Dossier.objects.create(workspace=self.workspace, title="Permits")
        self.article = Article.objects.create(
            workspace=self.workspace, author=self.editor, dossier=self.dossier, title="Feira"
        )

    def change(self, instance, **values):
        for name, value in values.items():
            setattr(instance, name, value)
        instance.save()

    def types(self):
        return [event.type for event in self.webhooks.emitted()]

    def test_drafting_publishing_correcting_and_unpublishing_give_three_events(self):
        self.change(self.article, body="Draft")
        self.change(self.article, published=True, body="Final")
        self.change(self.article)
        self.change(self.article, title="Feira na praça")
        self.change(self.article, published=False, body="Withdrawn")
        self.change(self.article, body="Second draft")

        assert self.types() == ["article.published", "article.updated", "article.unpublished"]

    def test_an_article_has_the_contracts_shape(self):
        self.change(self.article, published=True)

        assert self.webhooks.assert_emitted("article.published", tenant=self.workspace).data == {
            "article_id": f"art_{self.article.pk}",
            "workspace_id": f"ws_{self.workspace.pk}",
            "title": "Feira",
            "permalink": f"https://news.example/articles/{self.article.pk}",
            "dossier_id": f"dos_{self.dossier.pk}",
            "author": {"id": f"usr_{self.editor.pk}", "name": "editor"},
        }

    def test_a_correction_says_what_changed(self):
        self.change(self.article, published=True)
        self.change(self.article, title="Feira na praça")

        changes = {"title": {"old": "Feira", "new": "Feira na praça"}}
        assert self.webhooks.assert_emitted("article.updated").data["changes"] == changes

    def test_an_article_without_a_dossier_says_null(self):
        self.change(self.article, published=True, dossier=None)

        self.webhooks.assert_emitted("article.published", {"dossier_id": None})

    def test_deleting_unpublishes_only_what_was_published(self):
        live = Article.objects.create(workspace=self.workspace, author=self.editor, published=True)
        live_id = f"art_{live.pk}"

        Article.objects.all().delete()

        assert self.types() == ["article.published", "article.unpublished"]
        self.webhooks.assert_emitted("article.unpublished", {"article_id": live_id})

    def test_a_dossier_is_completed_once(self):
        self.change(self.dossier, completed=True)
        self.change(self.dossier, evidence="One more permit")

        assert self.types() == ["dossier.completed"]

    def test_a_flag_is_raised_once(self):
        flag = Flag.objects.create(article=self.article, claim="80 stalls")
        self.change(flag, claim="Eighty stalls")

        self.webhooks.assert_emitted(
            "editorial.flagged", {"claim": "80 stalls"}, tenant=self.workspace
        )

    def test_only_the_articles_workspace_gets_it_signed(self):
        own = subscribe(tenant=self.workspace, url="https://example.com/own", profile="typedit")
        rival = Workspace.objects.create(name="Rival")
        subscribe(tenant=rival, url="https://example.com/rival", profile="typedit")
        self.change(self.article, published=True)

        [request] = self.webhooks.deliver()

        assert request.url == "https://example.com/own"
        Typedit().verify(request.body, request.headers, own.secret)

    def test_six_failures_leave_it_indelivered(self):
        subscribe(tenant=self.workspace, url="https://example.com/", profile="typedit")
        self.webhooks.answer(then=503)
        self.change(self.article, published=True)

        assert len(self.webhooks.deliver_all()) == 6
        assert Delivery.objects.get().state == "indelivered"
