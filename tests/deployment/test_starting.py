"""What the app loads into each process of its host."""

import subprocess
import sys

PROGRAM = """
import sys, django
from django.conf import settings
contrib = ["django.contrib.admin", "django.contrib.auth", "django.contrib.contenttypes"]
settings.configure(INSTALLED_APPS=[*contrib, "django_webhooks"], SECRET_KEY="k")
django.setup()
import django_webhooks.management.commands.webhooks, django_webhooks.worker.process
print(*sys.modules)
"""


def test_a_delivery_process_loads_neither_the_schema_generator_nor_the_test_framework():
    loaded = set(subprocess.check_output([sys.executable, "-c", PROGRAM], text=True).split())
    assert "django_webhooks.admin" in loaded
    assert not loaded & {"drf_spectacular.openapi", "django.test"}
