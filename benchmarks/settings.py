"""Settings of the harness and of the processes that it starts, which get theirs from it."""

import json
import os

import pymysql

pymysql.install_as_MySQLdb()

SECRET_KEY = "benchmarks"
DEBUG = False
ALLOWED_HOSTS = ["testserver"]
INSTALLED_APPS = [
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_q",
    "rest_framework",
    "django_webhooks",
    "benchmarks.shop",
]
MIDDLEWARE = [
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ]
        },
    }
]
ROOT_URLCONF = "benchmarks.urls"
STATIC_URL = "static/"
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"

DATABASES = {"default": json.loads(os.environ.get("BENCH_DATABASE", "{}"))}
Q_CLUSTER = {"orm": "default", "timeout": 60, "retry": 90}
Q_CLUSTER |= json.loads(os.environ.get("BENCH_Q_CLUSTER", "{}"))
WEBHOOKS = {
    "ALLOWED_NETWORKS": ["127.0.0.0/8"],
    "CA_BUNDLE": os.environ.get("BENCH_CA"),
}
