import pytest

from tests.panel import support
from tests.panel.browser import chromium, page  # noqa: F401
from tests.panel.fixtures import *  # noqa: F403


@pytest.fixture(autouse=True)
def mount(monkeypatch):
    return support.use("portal", monkeypatch)
