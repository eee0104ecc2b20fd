"""Each directory in projects/ needs settings of its own, so test_packages.py starts it apart."""

import os
from importlib.util import find_spec

import pytest
from django.conf import settings

collect_ignore = [] if hasattr(settings, "HOST_PROJECT") else ["projects"]


@pytest.fixture
def require():
    """Skips the test unless the condition holds. Where the hosts are required, it fails instead."""

    def require(condition, message):
        if not condition:
            stop = pytest.fail if os.environ.get("REQUIRE_HOSTS") else pytest.skip
            stop(message)

    return require


@pytest.fixture
def require_package(require):
    return lambda module: require(find_spec(module), f"Install the `hosts` extra, for {module}.")
