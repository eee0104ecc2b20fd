"""django-parler writes a second table after the row. django-modeltranslation adds columns."""

from django.db.models.signals import post_delete, post_save
from django.utils import translation
from rest_framework.serializers import CharField

from django_webhooks import ChangesField
from tests.hosts.projects.common.models import Article, Dish
from tests.support.scenarios import change, folded, showing, values

DishSerializer = showing(Dish, name=CharField())
ArticleSerializer = showing(Article, "title", "title_de", changes=ChangesField())


def test_parler_events_are_not_a_save_behind(oracle):
    oracle.bind("dish.saved", post_save, Dish, DishSerializer)
    events = oracle.run(lambda: change(Dish.objects.create(name="first"), name="second").name)
    assert values(events, "name") == folded(oracle, ["first", "second"])


def test_parler_events_are_in_the_sites_language(oracle):
    def translate():
        with translation.override("de"):
            return change(Dish.objects.get(), name="Suppe").name

    oracle.bind("dish.saved", post_save, Dish, DishSerializer)
    events = oracle.run(translate, given=lambda: Dish.objects.create(name="Soup"))
    assert values(events, "name") == ["Soup"]


def test_parler_deletion_shows_the_translation(oracle):
    oracle.bind("dish.deleted", post_delete, Dish, DishSerializer)
    events = oracle.run(
        lambda: Dish.objects.get().delete(), given=lambda: Dish.objects.create(name="Soup")
    )
    assert values(events, "name") == ["Soup"]


def retitled(oracle, scenario):
    oracle.bind("article.retitled", post_save, Article, ArticleSerializer, fields=["title"])
    return oracle.run(scenario, given=lambda: Article.objects.create(title="Day", title_de="Tag"))


def test_modeltranslation_shows_the_change_of_the_field(oracle):
    events = retitled(oracle, lambda: change(Article.objects.get(), title="Night").title)
    assert values(events, "changes") == [{"title": {"old": "Day", "new": "Night"}}]


def test_modeltranslation_shows_the_change_of_the_sites_own_column(oracle):
    def save_one_column():
        article = Article.objects.get()
        article.title_en = "Night"
        article.save(update_fields=["title_en"])

    events = retitled(oracle, save_one_column)
    assert values(events, "changes") == [{"title": {"old": "Day", "new": "Night"}}]


def test_modeltranslation_shows_the_change_of_another_languages_column(oracle):
    events = retitled(oracle, lambda: change(Article.objects.get(), title_de="Nacht").title)
    assert values(events, "changes") == [{"title_de": {"old": "Tag", "new": "Nacht"}}]


def test_modeltranslation_shows_a_change_made_in_another_language(oracle):
    @translation.override("de")
    def retitle():
        return change(Article.objects.get(), title="Nacht").title

    events = retitled(oracle, retitle)
    assert values(events, "title", "changes") == [
        ("Day", {"title_de": {"old": "Tag", "new": "Nacht"}})
    ]


def test_modeltranslation_ignores_another_field_saved_in_another_language(oracle):
    @translation.override("de")
    def count_a_view():
        change(Article.objects.get(), views=1)

    assert retitled(oracle, count_a_view) == []
