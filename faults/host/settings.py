import os
from datetime import timedelta

from faults.host.profiles import PROFILES
from faults.site import current_site

_site = current_site()
# One cluster delivers beside the host's tasks, and directly. The other is dedicated, and proxied.
_dedicated = os.environ.get("Q_CLUSTER_NAME") or None

SECRET_KEY = _site.password
ALLOWED_HOSTS = ["127.0.0.1"]
ROOT_URLCONF = "faults.host.urls"
TIME_ZONE = "UTC"
INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django_q",
    "rest_framework",
    "django_webhooks",
    "faults.host",
]
DATABASES = {
    "default": {
        "ENGINE": "django.db.backends.postgresql",
        "HOST": "127.0.0.1",
        "PORT": _site.database_port,
        "NAME": "postgres",
        "USER": "postgres",
        "PASSWORD": _site.password,
    }
}
Q_CLUSTER = {
    "redis": {"unix_socket_path": str(_site.path("broker.sock"))},
    "workers": 2,
    "timeout": 60,
    "retry": 90,
    "recycle": 25,
    "save_limit": -1,
    "ALT_CLUSTERS": {"dedicated": {"recycle": 100_000}},
}
WEBHOOKS = {
    "PROFILES": PROFILES,
    "ALLOWED_NETWORKS": ["127.0.0.1/32"],
    "CA_BUNDLE": _site.path("ca.pem"),
    "CLUSTER": _dedicated,
    "PROXY": f"http://127.0.0.1:{_site.proxy_port}" if _dedicated else None,
    # So that a purge works among the rows that are being delivered.
    "RETENTION": timedelta(seconds=2),
}
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"timed": {"format": "%(created).2f %(process)d %(levelname)s %(message)s"}},
    "handlers": {
        "file": {
            "class": "logging.FileHandler",
            "filename": _site.path("django.log"),
            "formatter": "timed",
        }
    },
    "root": {"handlers": ["file"], "level": "WARNING"},
}
