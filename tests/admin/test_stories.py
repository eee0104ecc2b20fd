"""A merchant and an editor, in Portuguese, in a real browser, beside a real cluster."""

import os
import re
import shutil
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
from django.db import connections
from playwright.sync_api import expect, sync_playwright

from django_webhooks import access
from django_webhooks.models import Delivery, Endpoint, Status
from django_webhooks.profiles import MeuPedido, Typedit
from django_webhooks.profiles.signing import InvalidSignature
from example_project.newsroom.models import Article, Workspace
from example_project.restaurant.models import Order, Store
from tests.support.receiver import Response
from tests.support.waiting import eventually

PATIENCE_MS = 30_000
QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]


@pytest.fixture(scope="module")
def chromium():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        stop = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
        stop("The panel's stories need chromium on PATH.")
    return path


@pytest.fixture
def page(chromium, live_server, transactional_db, settings, monkeypatch):
    settings.LANGUAGE_CODE = "pt-br"
    # Playwright keeps an event loop in this thread, which the ORM takes for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(
            base_url=live_server.url, permissions=["clipboard-read", "clipboard-write"]
        )
        errors = []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        browser.close()
        connections.close_all()  # Under that loop, Django opened connections of its own.
    assert not errors


@pytest.fixture
def profiles(configure):
    """The two contracts, with their waits cut short."""
    soon = timedelta(milliseconds=50)
    profiles = {
        name: replace(profile, retry_delays=[soon] * len(profile.retry_delays))
        for name, profile in {"typedit": Typedit(), "meupedido": MeuPedido()}.items()
    }
    configure(PROFILES=profiles)
    return profiles


@pytest.fixture
def enter(page, django_user_model):
    def enter(name, tenant, role):
        user = django_user_model.objects.create_user(name, password="password")
        access.grant(user, tenant, role)
        page.goto("/admin/")
        page.locator("[name=username]").fill(name)
        page.locator("[name=password]").fill("password")
        page.locator("[type=submit]").click()
        expect(page.get_by_role("link", name="Integrações")).to_be_visible()
        page.get_by_role("link", name="Assinaturas", exact=True).click()
        return user

    return enter


def follow(page, name):
    page.locator("#content").get_by_role("link", name=name).first.click()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()


def says(page, text):
    expect(page.locator("main")).to_contain_text(text)


def test_a_merchant_gets_through_an_outage(page, enter, profiles, receiver, start_cluster):
    store = Store.objects.create(name="Padaria")
    enter("merchant", store, "manager")
    says(page, "O serviço de envio (worker) está parado")
    start_cluster()

    follow(page, "Adicionar assinatura")
    follow(page, "meupedido")
    page.get_by_label("Descrição").fill("Caixa")
    page.get_by_label("Não precisa de URL").check()
    expect(page.get_by_label("URL", exact=True)).to_be_hidden()
    page.get_by_label("Enviamos cada evento para a sua URL").check()
    page.get_by_label("URL", exact=True).fill(f" {receiver.url('/pedidos')} ")
    page.locator("[name=events][value=CREATED]").check()
    expect(page.get_by_label("Todos os eventos")).not_to_be_checked()
    press(page, "Criar assinatura")

    says(page, "mostrada uma única vez")
    page.get_by_role("button", name="Copiar").first.click()
    says(page, "Copiado")
    secret = page.evaluate("navigator.clipboard.readText()")
    page.reload()
    says(page, "Funcionando")
    assert secret not in page.content()
    assert "worker" not in page.content()
    overview = page.url

    press(page, "Enviar evento de teste")
    says(page, "O seu servidor recebeu este evento")
    profiles["meupedido"].verify(receiver.requests[0].body, receiver.requests[0].headers, secret)

    def order():
        return Order.objects.create(store=store, items="Pão de queijo", total=Decimal("19.90"))

    receiver.respond = lambda request: Response(503, body=b"Em manutencao")
    first = order()
    eventually(Delivery.objects.filter(status=Status.FAILED).exists)
    for _ in range(4):
        order()
    eventually(Endpoint.objects.exclude(disabled_at=None).exists)
    for _ in range(3):
        order()
    page.goto(overview)
    says(page, "O envio está desativado desde")
    says(page, "O servidor apresentou um erro")
    says(page, "Nenhum evento é perdido")
    expect(page.get_by_role("link", name="Reativar e reenviar")).to_be_visible()

    receiver.respond = lambda request: Response()
    follow(page, "Limpar fila")
    says(page, "3 eventos sairão da fila")
    says(page, "ainda pode buscá-los por polling")
    press(page, "Limpar fila")
    says(page, "Fila limpa")
    expect(page.locator("h1").last).to_contain_text("Funcionando")

    follow(page, "Entregas com falha")
    page.locator("#searchbar").fill(str(first.pk).upper())
    page.keyboard.press("Enter")
    expect(page.locator("#result_list tbody tr")).to_have_count(1)
    says(page, "WEBHOOK_FAILED")
    page.locator("#result_list tbody th a").click()
    says(page, "Em manutencao")
    press(page, "Reenviar")
    says(page, "O seu servidor recebeu este evento")
    about_first = [r for r in receiver.requests if r.json()["orderId"] == str(first.pk)]
    assert len(about_first) == 5
    assert len({request.headers["X-MeuPedido-Event-Id"] for request in about_first}) == 1
    # The test, twenty failures and the resend: what was cleared was never sent.
    assert len(receiver.requests) == 22

    page.goto(overview)
    follow(page, "Alterar URL")
    says(page, "Salvar a URL gera um segredo novo")
    press(page, "Salvar URL")
    expect(page.locator("#secret")).not_to_have_text(secret)
    follow(page, "Já copiei")
    page.go_back()
    expect(page.locator("#secret")).to_have_count(0)


def test_an_editor_redelivers_and_rotates(
    page, enter, profiles, subscribe, receiver, start_cluster
):
    workspace = Workspace.objects.create(name="Redação")
    options = {"tenant": workspace, "profile": "typedit"}
    old = subscribe("/cms", description="CMS legado", **options).secret
    subscribe("/bi", description="Painel de BI", events=["dossier.*"], **options)
    editor = enter("editor", workspace, "owner")
    receiver.respond = lambda request: Response(401)
    start_cluster()
    Article.objects.create(workspace=workspace, author=editor, title="Eleições", published=True)
    eventually(Delivery.objects.filter(status=Status.FAILED).exists)

    page.reload()
    says(page, "Com falhas")
    follow(page, "Entregas com falha")
    says(page, "indelivered")
    page.locator("#result_list tbody th a").click()
    expect(page.locator(".wh-attempt")).to_have_count(6)
    says(page, "O que tentar")
    says(page, "Eleições")

    receiver.respond = lambda request: Response()
    page.go_back()
    page.locator("#action-toggle").check()
    page.locator("[name=action]").select_option(label="Reenviar")
    page.locator("button[name=index]").click()
    says(page, "O seu servidor recebeu este evento")
    assert len(receiver.requests) == 7
    assert len({request.headers["X-Typedit-Delivery"] for request in receiver.requests}) == 1

    follow(page, "CMS legado")
    follow(page, "Revelar segredo")
    press(page, "Revelar segredo")
    expect(page.locator("#secret")).to_have_text(old)
    follow(page, "Já copiei")
    follow(page, "Rotacionar segredo")
    says(page, "Painel de BI")
    press(page, "Rotacionar segredo")
    new = page.locator("#secret").inner_text()
    follow(page, "Já copiei")
    press(page, "Enviar evento de teste")
    says(page, "O seu servidor recebeu este evento")
    signed = receiver.requests[-1]
    profiles["typedit"].verify(signed.body, signed.headers, new)
    with pytest.raises(InvalidSignature):
        profiles["typedit"].verify(signed.body, signed.headers, old)

    follow(page, "CMS legado")
    follow(page, "Histórico")
    expect(page.locator("#change-history tbody td:nth-child(2)")).to_have_text(
        [re.compile("editor")] * 4
    )
