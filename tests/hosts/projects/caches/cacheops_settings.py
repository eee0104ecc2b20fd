import os
import tempfile

from tests.hosts.projects import base_settings as base
from tests.hosts.projects.base_settings import *  # noqa: F403

INSTALLED_APPS = [*base.INSTALLED_APPS, "cacheops", "tests.hosts.projects.caches"]
CACHEOPS = {"*.*": {"ops": "all", "timeout": 600}}
# conftest.py starts a Redis there.
CACHEOPS_REDIS = {"unix_socket_path": f"{tempfile.gettempdir()}/cacheops-{os.getpid()}.sock"}
