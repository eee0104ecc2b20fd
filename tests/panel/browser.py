"""A real browser, and the few moves that the stories make in it."""

import os
import shutil

import pytest
from django.db import connections
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 60_000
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
    """In Portuguese. A script's error or a refusal by the CSP fails the test."""
    settings.LANGUAGE_CODE = "pt-br"
    # Playwright keeps an event loop in this thread, which the ORM takes for async code.
    monkeypatch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        page = browser.new_page(
            base_url=live_server.url, permissions=["clipboard-read", "clipboard-write"]
        )
        page.set_default_timeout(PATIENCE_MS)
        page.errors = []
        page.on("pageerror", lambda error: page.errors.append(error))
        page.on("console", lambda it: "Security Policy" in it.text and page.errors.append(it.text))
        yield page
        browser.close()
        connections.close_all()  # Under that loop, Django opened connections of its own.
    assert not page.errors


def use_session(page, client, live_server):
    """Logs the browser in as the test client is."""
    session = {"name": "sessionid", "value": client.cookies["sessionid"].value}
    page.context.add_cookies([{**session, "url": live_server.url}])


def follow(page, name):
    page.locator("#wh").get_by_role("link", name=name).first.click()


def click(page, name):
    page.locator("#wh").get_by_role("button", name=name, exact=True).click()


def says(page, text):
    expect(page.locator("body")).to_contain_text(text)
