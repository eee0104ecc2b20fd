"""Every test here runs twice: in the admin, and in the portal."""

import pytest

from tests.panel import support
from tests.panel.browser import chromium, page  # noqa: F401
from tests.panel.fixtures import *  # noqa: F403


@pytest.fixture(autouse=True, params=["admin", "portal"])
def mount(request, monkeypatch):
    return support.use(request.param, monkeypatch)
