import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
import standardwebhooks
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from django_webhooks import access
from django_webhooks.models import Endpoint, clock
from tests.panel.browser import click, follow, says, use_session
from tests.panel.support import url


@pytest.fixture
def host_page():
    """A page that frames a URL. To a browser, its 127.0.0.1 and localhost are two sites."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(f'<iframe src="{server.framed}" width=900 height=700>'.encode())

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.origin = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def test_a_customer_goes_from_a_link_to_a_verified_delivery(
    page, live_server, receiver, ping, start_cluster
):
    link, asked = access.portal_url("store"), []
    page.on("request", lambda request: asked.append((request.url, request.headers.get("referer"))))
    start_cluster()
    page.goto(link)
    click(page, "Abrir o portal")
    says(page, "Receba os eventos no seu sistema")
    follow(page, "Adicionar assinatura")
    page.get_by_label("URL", exact=True).fill(receiver.url("/hook"))
    page.keyboard.press("Enter")
    secret = page.locator("#secret").inner_text()
    follow(page, "Já copiei")

    ping.emit({"id": "order-7"}, tenant="store")
    page.get_by_role("navigation").get_by_role("link", name="Entregas").click()
    follow(page, "order-7")
    says(page, "O seu servidor recebeu este evento")
    (request,) = receiver.requests
    verified = standardwebhooks.Webhook(secret).verify(request.body, dict(request.headers))
    assert verified["data"] == {"id": "order-7"}
    assert all(address.startswith(live_server.url) for address, _referrer in asked)
    assert link.partition("#")[2] not in str(asked)

    page.context.clear_cookies()
    page.goto(link)
    click(page, "Abrir o portal")
    says(page, "Este link não funciona mais")


def test_a_double_click_a_reload_and_a_second_opening_all_lead_in(page, subscription):
    link = access.portal_url("store")
    page.goto(link)
    page.reload()
    network = page.context.new_cdp_session(page)
    network.send("Network.enable")
    slow = {"offline": False, "latency": 200, "downloadThroughput": -1, "uploadThroughput": -1}
    network.send("Network.emulateNetworkConditions", slow)
    page.get_by_role("button", name="Abrir o portal").hover()
    page.mouse.down()
    page.mouse.up()
    page.wait_for_timeout(100)
    page.mouse.down()
    page.mouse.up()
    says(page, "Till")

    page.goto(link)
    click(page, "Abrir o portal")
    says(page, "Till")


def test_only_a_listed_origin_can_frame_it(
    page, live_server, host_page, subscription, configure, settings
):
    settings.SESSION_COOKIE_SECURE = True  # Browsers take localhost for secure.
    host_page.framed = live_server.url + access.portal_url("store", name="Agência")
    configure(PORTAL={"FRAME_ANCESTORS": ["https://app.example"]})
    with page.expect_console_message(lambda message: "frame-ancestors" in message.text):
        page.goto(host_page.origin)
    page.errors.clear()

    configure(PORTAL={"FRAME_ANCESTORS": [host_page.origin]})
    page.reload()
    frame = page.frame_locator("iframe")
    follow(frame, "Till")
    click(frame, "Pausar")
    expect(frame.locator(".notice")).to_contain_text("Envio pausado")
    assert Endpoint.objects.get().paused_at
    expect(frame.get_by_text("Agência · Link do portal")).to_be_visible()
    page.reload()
    expect(frame.get_by_role("link", name="Till")).to_be_visible()


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 375)])
def test_every_page_passes_axe_and_fits_the_screen(
    page, live_server, admin_client, paths, scheme, width
):
    Endpoint.objects.update(disabled_at=clock.now(), disabled_reason="gone")
    use_session(page, admin_client, live_server)
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": 800})
    buttons = ("pause/", "resume/", "test/", "resend/", "/url/")
    plain = [path for path in paths if "?" not in path and not path.endswith(buttons)]
    filtered = f"{url('delivery_changelist')}?status=failed&q=order-7"
    faults = {}
    for path in [*plain, filtered, url("catalog"), url("enter"), url("subscription_change", 0)]:
        page.goto(path)
        page.evaluate("document.querySelectorAll('#wh details').forEach(it => it.open = true)")
        found = [
            (violation["id"], violation["nodes"][0]["html"])
            for violation in Axe().run(page).response["violations"]
        ]
        if page.evaluate("document.documentElement.scrollWidth") > width:
            found.append("wider than the screen")
        if found:
            faults[path] = found
    assert faults == {}


def test_a_filter_is_built_and_tried_without_losing_the_form(
    page, live_server, owner, subscription, ping
):
    ping.emit_many([{"id": "small", "total": 5}, {"id": "large", "total": 500}], tenant="store")
    use_session(page, owner, live_server)
    page.goto(url("subscription_edit", subscription.pk))
    page.get_by_label("Descrição").fill("Caixa")
    page.get_by_text("Avançado").click()
    page.get_by_label("Campo").fill("total")
    page.get_by_label("Comparação").select_option("gte")
    page.get_by_role("textbox", name="Valor", exact=True).fill("100")
    click(page, "Testar com eventos recentes")
    expect(page.locator("tr", has_text="large")).to_contain_text("Seria enviado")
    expect(page.locator("tr", has_text="small")).to_contain_text("Ficaria de fora")
    page.get_by_label("Descrição").press("Enter")
    says(page, "Assinatura salva")
    subscription.refresh_from_db()
    assert (subscription.description, subscription.filter) == ("Caixa", {"total__gte": "100"})
