"""The filter's rows in a real browser."""

from playwright.sync_api import expect
from rest_framework import serializers

from django_webhooks.models import Subscription
from tests.panel.browser import click, says, use_session
from tests.panel.support import url


class Article(serializers.Serializer):
    article_id = serializers.CharField()
    title = serializers.CharField()
    words = serializers.IntegerField()


class Removal(serializers.Serializer):
    article_id = serializers.CharField()


def fill(page, number, path, comparison, text):
    page.locator(f"#filter-path-{number}").fill(path)
    page.locator(f"#filter-comparison-{number}").select_option(label=comparison)
    page.locator(f"#filter-text-{number}").fill(text)


def test_what_is_typed_while_a_row_is_added_is_kept(
    page, owner, live_server, subscription, declare
):
    declare("test.written", "Escrito", serializer=Article)
    declare("test.removed", "Removido", serializer=Removal)
    Subscription.objects.update(events=["test.written", "test.removed"])
    use_session(page, owner, live_server)
    page.goto(url("subscription_edit", subscription.pk))
    page.locator("#advanced summary").click()

    held = []
    page.route(page.url, lambda route: held.append(route), times=1)
    with page.expect_request(page.url):
        page.locator("#add-condition").click()
    fill(page, 1, "title", "não contém", "rasc")
    held[0].continue_()
    expect(page.locator(".wh-condition")).to_have_count(2)
    page.keyboard.type("unho")

    fill(page, 2, "words", "é", "cem, 200")
    click(page, "Salvar")
    says(page, "words é um de cem, 200: Informe um número inteiro")
    fill(page, 2, "words", "é", "100, 200")
    click(page, "Salvar")
    says(page, "nenhum pode atender a “words é um de 100, 200”: Removido.")
    saved = {"title__not__contains": "rascunho", "words__in": ["100", "200"]}
    assert Subscription.objects.get().filter == saved


def test_numbers_choices_and_the_caret_are_kept_while_a_row_is_added(
    page, owner, live_server, subscription, declare
):
    declare("test.written", "Escrito", serializer=Article)
    use_session(page, owner, live_server)
    page.goto(url("subscription_edit", subscription.pk))
    page.locator("#advanced summary").click()

    held = []
    page.route(page.url, lambda route: held.append(route), times=1)
    with page.expect_request(page.url):
        click(page, "Adicionar condição")
    page.locator("[name=rate_limit]").fill("5")
    page.locator("[name=events][value='test.written']").check()
    fill(page, 1, "title", "contém", "rasho")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    held[0].continue_()
    expect(page.locator(".wh-condition")).to_have_count(2)
    page.keyboard.type("cun")
    click(page, "Salvar")
    says(page, "Assinatura salva")

    saved = Subscription.objects.get()
    assert saved.rate_limit == 5
    assert saved.events == ["test.written"]
    assert saved.filter == {"title__contains": "rascunho"}
