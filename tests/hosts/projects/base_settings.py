"""What every project starts from."""

from tests import settings as usual
from tests.settings import *  # noqa: F403

HOST_PROJECT = True
INSTALLED_APPS = [
    app for app in usual.INSTALLED_APPS if not app.startswith(("example_project.", "tests."))
]
WEBHOOKS = {"ALLOWED_NETWORKS": ["127.0.0.0/8"]}
ROOT_URLCONF = "tests.api.urls"
