"""Marks the slow tests that would only repeat themselves on another database or Django."""

import pytest

ONCE = (
    "tests/api/test_document.py::test_generated_requests_",
    "tests/faults/test_soak.py",
    "tests/test_readme.py",
)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "chromium" in item.fixturenames or item.nodeid.startswith(ONCE):
            item.add_marker("once")
