"""What the sites have in common. Each runs in an empty directory that holds the `recipe` app."""

import json
import sys
from pathlib import Path

import django
from django.conf import settings
from django.core.management import call_command

secrets = {}


def start(apps, **own):
    settings.configure(
        SECRET_KEY="test",
        INSTALLED_APPS=[*apps, "django_q", "rest_framework", "django_webhooks", "recipe"],
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
        DEFAULT_AUTO_FIELD="django.db.models.BigAutoField",
        ROOT_URLCONF="__main__",
        STATIC_URL="static/",
        Q_CLUSTER={"orm": "default", "timeout": 60, "retry": 90},
        WEBHOOKS={"ALLOWED_NETWORKS": ["127.0.0.0/8"], "CA_BUNDLE": sys.argv[2]},
        **own,
    )
    django.setup()


def listen(path, **options):
    from django_webhooks import subscribe

    secrets[path] = subscribe(url=sys.argv[1] + path, ordered=True, **options).secret


def deliver():
    call_command("webhooks", "deliver")
    Path("secrets.json").write_text(json.dumps(secrets))
