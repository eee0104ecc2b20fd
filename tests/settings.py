"""The example project, in English, on the database that DATABASE_URL names or else on SQLite."""

import os
import tempfile

from django_webhooks.profiles import MeuPedido, Standard, Typedit
from example_project.settings import *  # noqa: F403
from example_project.settings import DATABASES, INSTALLED_APPS

INSTALLED_APPS = [*INSTALLED_APPS, "tests.shop"]
LANGUAGE_CODE = "en"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
Q_CLUSTER = {"orm": "default", "timeout": 60, "retry": 90, "workers": 1}
WEBHOOKS = {
    "PROFILES": {"standard": Standard(), "typedit": Typedit(), "meupedido": MeuPedido()},
    "ALLOWED_NETWORKS": ["127.0.0.0/8"],
}

if "sqlite" in DATABASES["default"]["ENGINE"]:
    # A file, so that real workers can open it too.
    DATABASES["default"]["TEST"] = {
        "NAME": os.path.join(tempfile.gettempdir(), f"django-webhooks-{os.getpid()}.sqlite3")
    }
    DATABASES["default"]["OPTIONS"] = {
        "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=OFF",
        "transaction_mode": "IMMEDIATE",
        "timeout": 20,
    }
