import os
import subprocess

import pytest
from django.apps import apps
from django.conf import settings
from django.core.cache import cache

from tests.support.waiting import eventually


@pytest.fixture(scope="session", autouse=True)
def redis():
    if not apps.is_installed("cacheops"):
        yield
        return
    path = settings.CACHEOPS_REDIS["unix_socket_path"]
    command = ["redis-server", "--port", "0", "--unixsocket", path, "--save", ""]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as server:
        try:
            eventually(lambda: os.path.exists(path))
            yield
        finally:
            server.terminate()


@pytest.fixture(autouse=True)
def empty_cache(redis):
    """Empties the cache before the test, and whenever it is called."""

    def empty_cache():
        cache.clear()
        if apps.is_installed("cacheops"):
            from cacheops import invalidate_all

            invalidate_all()

    empty_cache()
    return empty_cache
