import pytest
from django.contrib import admin
from django.urls import path
from playwright.sync_api import expect

from django_webhooks.admin import register
from tests.panel.browser import click, follow, says, use_session
from tests.panel.support import url


@pytest.fixture(params=["django", "unfold", "jazzmin"])
def theme(request, settings):
    site = admin.AdminSite()
    if request.param == "unfold":
        # Its default app config would replace the admin site of the whole process.
        settings.INSTALLED_APPS = ["unfold.apps.BasicAppConfig", *settings.INSTALLED_APPS]
        from unfold.sites import UnfoldAdminSite

        site = UnfoldAdminSite()
    elif request.param == "jazzmin":
        settings.INSTALLED_APPS = ["jazzmin", *settings.INSTALLED_APPS]
    register(site)
    settings.ROOT_URLCONF = (path("admin/", site.urls),)
    return request.param


def test_a_theme_keeps_every_control(theme, page, live_server, owner, failed):
    use_session(page, owner, live_server)
    page.goto(url("subscription_changelist"))
    assert page.locator(f"link[href*='{theme}']").count()
    expect(page.get_by_text("O serviço de envio (worker) está parado")).to_be_visible()

    follow(page, "Till")
    click(page, "Pausar")
    click(page, "Retomar")
    says(page, "Envio retomado")
    follow(page, "Editar")
    page.get_by_label("Descrição").fill("Caixa")
    click(page, "Salvar")
    click(page, "Enviar evento de teste")
    follow(page, "Entregas")
    page.get_by_label("Selecionar todas").check()
    click(page, "Reenviar")
    says(page, "Entregas reenviadas")

    page.goto(url("delivery_changelist"))
    date = page.locator(".wh-when").first.bounding_box()
    assert date["x"] + date["width"] <= page.viewport_size["width"] == 1280
