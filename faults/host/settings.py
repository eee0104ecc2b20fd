import os
from datetime import timedelta

from faults.environment import environment
from faults.host.profiles import PROFILES

_env = environment()
# One cluster delivers beside the host's tasks, and directly. The other is dedicated, and proxied.
_dedicated = os.environ.get("Q_CLUSTER_NAME") or None

SECRET_KEY = _env.password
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
        "PORT": _env.database_port,
        "NAME": "postgres",
        "USER": "postgres",
        "PASSWORD": _env.password,
        # So that the soak can count each process's connections.
        "OPTIONS": {"application_name": str(os.getpid())},
    }
}
Q_CLUSTER = {
    "redis": {"unix_socket_path": str(_env.path("broker.sock"))},
    "workers": 2,
    "timeout": 60,
    "retry": 90,
    "recycle": 10,
    "max_rss": 250_000,
    "save_limit": -1,
    "ALT_CLUSTERS": {"dedicated": {"timeout": 60}},
}
WEBHOOKS = {
    "PROFILES": PROFILES,
    "ALLOWED_NETWORKS": ["127.0.0.1/32"],
    "CA_BUNDLE": _env.path("ca.pem"),
    "CLUSTER": _dedicated,
    "PROXY": f"http://127.0.0.1:{_env.proxy_port}" if _dedicated else None,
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
            "filename": _env.path("django.log"),
            "formatter": "timed",
        }
    },
    "root": {"handlers": ["file"], "level": "WARNING"},
}
