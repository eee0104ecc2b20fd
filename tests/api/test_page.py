"""The example's API page, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.panel.browser import chromium, page, use_session  # noqa: F401


@pytest.mark.usefixtures("_example_site")
def test_the_sample_subscribes_and_a_wrong_token_request_gets_its_answer(
    page,  # noqa: F811
    live_server,
    admin_client,
):
    use_session(page, admin_client, live_server)
    page.goto("/docs/api/")
    expect(page.get_by_role("link", name="meupedido", exact=True).first).to_be_visible()
    for title, status in {"Create a subscription": "201", "Get a polling token": "401"}.items():
        block = page.locator(".opblock", has_text=title).first
        block.get_by_text(title).click()
        block.get_by_role("button", name="Try it out").click()
        block.get_by_role("button", name="Execute").click()
        expect(block.locator(".live-responses-table tbody .response-col_status")).to_contain_text(
            status
        )


@pytest.fixture
def _example_site(settings):
    settings.ROOT_URLCONF = "example_project.urls"
