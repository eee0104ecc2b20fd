"""A merchant and an editor, in Portuguese, in a real browser, beside a real cluster."""

from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pytest
from playwright.sync_api import expect

from django_webhooks.models import Delivery, Endpoint, Status
from django_webhooks.profiles import MeuPedido, Typedit
from django_webhooks.profiles.signing import InvalidSignature
from example_project.newsroom.models import Article, Workspace
from example_project.restaurant.models import Order, Store
from tests.panel.browser import click, follow, says, use_session
from tests.panel.support import url
from tests.support.receiver import Response
from tests.support.waiting import eventually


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
def enter(page, log_in, live_server):
    def enter(tenant, role):
        client = log_in(role, tenant)
        use_session(page, client, live_server)
        page.goto(url("subscription_changelist"))
        return client.user

    return enter


def test_a_merchant_gets_through_an_outage(page, enter, profiles, receiver, start_cluster):
    store = Store.objects.create(name="Padaria")
    enter(store, "manager")
    says(page, "O serviço de envio (worker) está parado")
    start_cluster()

    follow(page, "Adicionar assinatura")
    page.get_by_label("Descrição").fill("Caixa")
    page.locator("[name=profile][value=meupedido]").check()
    says(page, "Pedido criado")
    expect(page.get_by_label("Descrição")).to_have_value("Caixa")
    page.get_by_label("Não precisa de URL").check()
    expect(page.get_by_label("URL", exact=True)).to_be_hidden()
    page.get_by_label("Enviamos cada evento para a sua URL").check()
    page.get_by_label("URL", exact=True).fill(f" {receiver.url('/pedidos')} ")
    page.locator("[name=events][value=CREATED]").check()
    expect(page.get_by_label("Todos os eventos")).not_to_be_checked()
    click(page, "Criar assinatura")

    says(page, "mostrada uma única vez")
    page.get_by_role("button", name="Copiar").first.click()
    says(page, "Copiado")
    secret = page.evaluate("navigator.clipboard.readText()")
    page.reload()
    says(page, "Ainda sem confirmação")
    assert secret not in page.content()
    assert "worker" not in page.content()
    overview = page.url

    click(page, "Enviar evento de teste")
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
    says(page, "8 eventos serão dispensados")
    says(page, "ainda pode buscá-los por polling")
    click(page, "Limpar fila")
    says(page, "Fila limpa")
    expect(page.locator("#wh h1")).to_contain_text("Ainda sem confirmação")

    follow(page, "Entregas com falha")
    page.locator("#wh [name=q]").fill(first.number.upper())
    page.keyboard.press("Enter")
    expect(page.locator("#wh tbody tr")).to_have_count(1)
    says(page, "WEBHOOK_FAILED")
    page.locator("#wh tbody th a").click()
    says(page, "Em manutencao")
    click(page, "Reenviar")
    says(page, "O seu servidor recebeu este evento")
    about_first = [r for r in receiver.requests if r.json()["orderId"] == str(first.pk)]
    assert len(about_first) == 5
    assert len({request.headers["X-MeuPedido-Event-Id"] for request in about_first}) == 1
    # The test, twenty failures and the resend: what was cleared was never sent.
    assert len(receiver.requests) == 22

    # A second outage. Only its own orders are missing.
    receiver.respond = lambda request: Response(503)
    missed = {str(order().pk) for _ in range(12)}
    eventually(Endpoint.objects.exclude(disabled_at=None).exists)
    page.goto(overview)
    follow(page, "Reativar e reenviar")
    says(page, "12 eventos serão enviados")
    says(page, "7 eventos mais antigos ficam de fora")
    page.get_by_label("Enviar também o que").check()
    says(page, "19 eventos serão enviados")
    page.get_by_label("Enviar também o que").uncheck()
    says(page, "12 eventos serão enviados")
    arrived = []
    receiver.respond = lambda request: arrived.append(request.json()["orderId"]) or Response()
    page.reload()
    click(page, "Reativar e reenviar")
    says(page, "Terminou. O seu sistema recebeu todos.")
    says(page, "Chegaram: 12 de 12")
    assert sorted(arrived) == sorted(missed)

    page.goto(overview)
    follow(page, "Alterar URL")
    says(page, "Salvar a URL gera um segredo novo")
    click(page, "Salvar URL")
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
    editor = enter(workspace, "owner")
    receiver.respond = lambda request: Response(401)
    start_cluster()
    Article.objects.create(workspace=workspace, author=editor, title="Eleições", published=True)
    eventually(Delivery.objects.filter(status=Status.FAILED).exists)

    page.reload()
    says(page, "Com falhas")
    follow(page, "Entregas com falha")
    says(page, "indelivered")
    page.locator("#wh tbody th a").click()
    expect(page.locator(".wh-attempt")).to_have_count(6)
    says(page, "O que tentar")
    says(page, "Eleições")

    receiver.respond = lambda request: Response()
    page.go_back()
    page.get_by_label("Selecionar todas").check()
    page.get_by_role("button", name="Reenviar", exact=True).dblclick()
    says(page, "HTTP 200")
    page.locator("#wh tbody th a").click()
    assert len(receiver.requests) == 7
    assert len({request.headers["X-Typedit-Delivery"] for request in receiver.requests}) == 1

    follow(page, "CMS legado")
    follow(page, "Revelar segredo")
    click(page, "Revelar segredo")
    expect(page.locator("#secret")).to_have_text(old)
    follow(page, "Já copiei")
    follow(page, "Rotacionar segredo")
    says(page, "Painel de BI")
    click(page, "Rotacionar segredo")
    new = page.locator("#secret").inner_text()
    follow(page, "Já copiei")
    click(page, "Enviar evento de teste")
    says(page, "O seu servidor recebeu este evento")
    signed = receiver.requests[-1]
    profiles["typedit"].verify(signed.body, signed.headers, new)
    with pytest.raises(InvalidSignature):
        profiles["typedit"].verify(signed.body, signed.headers, old)

    follow(page, "CMS legado")
    follow(page, "Histórico")
    expect(page.locator("#wh tbody th").filter(has_text=editor.get_username())).to_have_count(4)
